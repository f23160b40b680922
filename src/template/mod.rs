//! The text types of a manifest: strict Jinja templates, and regexes, which are never templates.
//!
//! Each kind of template has its own type, named for what it renders to. All of them are rendered
//! against a [`Scope`].

pub mod budget;
mod command_line;
mod condition;
mod depth;
mod engine_calls;
mod error;
mod evaluation;
mod jinja;
mod path;
mod pattern;
mod scope;
pub mod secret;
mod suggestion;
mod templated;
mod text;
mod undefined_name;

pub use command_line::CommandLine;
pub use condition::Condition;
pub use depth::check_depth;
pub use engine_calls::{current_engine_call, watched};
pub use error::TemplateError;
pub use jinja::{
    bare_condition_as_template, check_condition, check_syntax, environment_variables_in,
    escape_literal, referenced_names,
};
pub use path::{PathTemplate, resolve_path};
pub use pattern::Pattern;
pub use scope::{EnvironmentValues, PLACEHOLDER, Scope};
pub use suggestion::closest_match;
pub use templated::Templated;
pub use text::{Template, scalar_text};
