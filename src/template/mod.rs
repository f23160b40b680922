//! The text types of a manifest: strict Jinja templates, and regexes, which are never templates.

mod error;
mod pattern;
mod scope;
pub mod secret;
mod typed;

pub use error::TemplateError;
pub use pattern::Pattern;
pub use scope::{
    PLACEHOLDER, Scope, check_condition, check_syntax, closest_match, referenced_names,
};
pub use typed::{
    CommandLine, Condition, PathTemplate, Template, Templated, escape_literal, resolve_path,
    scalar_text,
};
