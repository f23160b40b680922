//! Templates by what they render to: text, a path, a command line, a condition, a parsed value.

use std::borrow::Cow;
use std::fmt::Display;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::error::TemplateError;
use super::scope::Scope;
use crate::units::named_schema;

/// A string as it is, and a number or boolean as it would be written.
pub fn scalar_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn scalar<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(scalar_text(&Value::deserialize(from)?))
}

#[derive(Clone, Debug, Deserialize)]
pub struct Template(#[serde(deserialize_with = "scalar")] String);

impl Template {
    pub fn source(&self) -> &str {
        &self.0
    }

    pub fn render(&self, scope: &Scope) -> Result<String, TemplateError> {
        scope.render(&self.0)
    }
}

named_schema!(Template, "Template", {
    "type": ["string", "integer", "boolean"],
    "description": "Text, as a strict Jinja template."
});

#[derive(Clone, Debug, Deserialize)]
pub struct PathTemplate(String);

/// `path` from `dir`, without any `.` in it. `dir` has no links in it, so a leading `..` can be taken off it.
pub fn resolve_path(dir: &Path, path: &str) -> PathBuf {
    match path.strip_prefix("../").zip(dir.parent()) {
        Some((rest, parent)) => resolve_path(parent, rest.trim_start_matches('/')),
        None => dir.join(path).components().collect(),
    }
}

impl PathTemplate {
    pub fn source(&self) -> &str {
        &self.0
    }

    pub fn render_unresolved(&self, scope: &Scope) -> Result<String, TemplateError> {
        scope.render(&self.0)
    }

    pub fn render(&self, scope: &Scope) -> Result<PathBuf, TemplateError> {
        Ok(resolve_path(scope.dir(), &self.render_unresolved(scope)?))
    }
}

named_schema!(PathTemplate, "Path", {
    "type": "string",
    "minLength": 1,
    "description": "A path, as a template. A relative one starts at the file that names it."
});

#[derive(Clone, Debug, Deserialize)]
pub struct CommandLine(Vec<Template>);

impl CommandLine {
    pub fn program_source(&self) -> &str {
        self.0.first().map_or("", Template::source)
    }

    /// The program, then its arguments.
    pub fn render(&self, scope: &Scope) -> Result<Vec<String>, TemplateError> {
        let parts = self.0.iter().map(|part| scope.render_arguments(&part.0));
        let words = parts.collect::<Result<Vec<_>, _>>()?.concat();
        match words.first() {
            Some(program) if !program.is_empty() => Ok(words),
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
            "description": "A program and its arguments. No shell is involved. \
                An item that is just `{{ a_list }}` becomes one argument for each entry of the list."
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Condition(#[serde(deserialize_with = "scalar")] String);

impl Condition {
    /// Whether something with this optional `when` applies.
    pub fn applies(when: &Option<Self>, scope: &Scope) -> Result<bool, TemplateError> {
        when.as_ref()
            .map_or(Ok(true), |condition| scope.evaluate_condition(&condition.0))
    }
}

named_schema!(Condition, "Condition", {
    "type": ["string", "boolean"],
    "description": "A Jinja expression that is true or false.",
    "examples": ["case.backend == 'cuda'"]
});

/// A `T` that may also be given as a template, and so is parsed after rendering.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Templated<T>(Template, #[serde(skip)] PhantomData<T>);

impl<T: FromStr<Err: Display>> Templated<T> {
    pub fn render(&self, scope: &Scope) -> Result<T, TemplateError> {
        let text = self.0.render(scope)?;
        text.trim()
            .parse()
            .map_err(|error: T::Err| TemplateError::InvalidValue {
                template: self.0.source().into(),
                rendered: text.clone(),
                cause: error.to_string(),
            })
    }

    pub fn render_optional(
        value: &Option<Self>,
        scope: &Scope,
    ) -> Result<Option<T>, TemplateError> {
        value.as_ref().map(|value| value.render(scope)).transpose()
    }
}

named_schema!(Templated<crate::units::Span>, "DurationTemplate", {
    "type": "string",
    "description": "A duration with its unit, or a template that gives one.",
    "examples": ["30s", "{{ vars.pause }}"]
});

named_schema!(Templated<u32>, "CountTemplate", {
    "type": ["integer", "string"],
    "minimum": 1,
    "description": "A whole number, or a template that gives one.",
    "examples": [5, "{{ vars.toggles }}"]
});

/// A template that renders to exactly `text`.
pub fn escape_literal(text: &str) -> String {
    text.replace('{', "{{ '{' }}")
}
