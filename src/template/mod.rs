//! The text types of a manifest: strict Jinja templates, and regexes, which are never templates.

mod pattern;
mod scope;
pub mod secret;
mod typed;

pub use pattern::Pattern;
pub use scope::{STAND_IN, Scope, check_condition, check_syntax, names_in, nearest};
pub use typed::{
    CommandLine, Condition, Dynamic, PathTemplate, Template, literal, resolve, scalar_text,
};
