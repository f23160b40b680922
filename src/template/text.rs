//! A template that renders to plain text.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::error::TemplateError;
use super::scope::Scope;
use crate::units::named_schema;

/// The source of a Jinja template. A manifest may also give it as a number or a boolean.
#[derive(Clone, Debug, Deserialize)]
pub struct Template(#[serde(deserialize_with = "deserialize_scalar_as_text")] String);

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
    "description": "A string that is rendered as a Jinja template. Using an undefined name is an \
        error."
});

/// Returns a string without its quotes, and any other value as JSON writes it.
pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn deserialize_scalar_as_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<String, D::Error> {
    Ok(scalar_text(&Value::deserialize(deserializer)?))
}
