//! The manifest's JSON Schema: generating it from the types, validating against it, and publishing
//! it for editors and as a reference page.
//!
//! In these files a "rule" is a subschema: the JSON object that describes one key or one type.

mod editor;
mod examples;
mod generate;
mod reference;
mod rules;
mod validate;
mod walk;

pub use editor::editor_schema;
pub use generate::{SCHEMA, generate_schema};
pub use reference::reference_page;
pub use rules::{direct_reference, to_toml};
pub use validate::{validate_against_schema, validate_manifest};
pub use walk::{RuleMatch, match_rules};
