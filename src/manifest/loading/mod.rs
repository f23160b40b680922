//! Reads a manifest's files and command-line overrides, and merges them into one tree whose values
//! know where they were written.

mod diagnostic;
mod extends;
mod foreign_file;
mod layers;
mod merge;
mod node;
mod overrides;
mod parse;
mod source;
mod unknown_key;

pub use diagnostic::{Diagnostic, InvalidManifest};
pub use layers::Layers;
pub use node::Node;
pub use overrides::{Overrides, toml_string};
pub use parse::parse_toml;
pub use source::{FileSource, NamedBy, SourceText, relative_to_working_dir};
