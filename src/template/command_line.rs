//! A list of templates that renders to a program and its arguments.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::error::TemplateError;
use super::scope::Scope;
use super::text::Template;

/// An argv array in which each item is a template.
#[derive(Clone, Debug, Deserialize)]
pub struct CommandLine(Vec<Template>);

impl CommandLine {
    /// The template for the program, as it was written.
    pub fn program_source(&self) -> &str {
        self.0.first().map_or("", Template::source)
    }

    /// The items as they were written.
    pub fn sources(&self) -> Vec<String> {
        self.0.iter().map(|item| item.source().into()).collect()
    }

    /// Returns the program, followed by its arguments. An item that gives a list is expanded.
    pub fn render(&self, scope: &Scope) -> Result<Vec<String>, TemplateError> {
        let mut argv = Vec::new();
        for item in &self.0 {
            argv.extend(scope.render_arguments(item.source())?);
        }
        match argv.first() {
            Some(program) if !program.is_empty() => Ok(argv),
            _ => Err(TemplateError::NoProgram),
        }
    }
}

impl JsonSchema for CommandLine {
    fn schema_name() -> Cow<'static, str> {
        "Command".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({
            "type": "array",
            "minItems": 1,
            "items": generator.subschema_for::<Template>(),
            "description": "A program and its arguments, as an array of templates. It is run \
                directly, without a shell. An item that consists only of a list, such as `{{ \
                vars.flags }}`, expands to one argument for each entry of the list."
        })
    }
}
