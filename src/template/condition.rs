//! The value of a `when` key: an expression that is true or false.

use serde::Deserialize;

use super::error::TemplateError;
use super::scope::Scope;
use super::text::deserialize_scalar_as_text;
use crate::units::named_schema;

/// A Jinja expression, with or without `{{ }}` around it. A manifest may also give a boolean.
#[derive(Clone, Debug, Deserialize)]
pub struct Condition(#[serde(deserialize_with = "deserialize_scalar_as_text")] String);

impl Condition {
    /// Whether something with this `when` key applies. Without the key, it always does.
    pub fn applies(when: &Option<Self>, scope: &Scope) -> Result<bool, TemplateError> {
        match when {
            Some(condition) => scope.evaluate_condition(&condition.0),
            None => Ok(true),
        }
    }
}

named_schema!(Condition, "Condition", {
    "type": ["string", "boolean"],
    "description": "A Jinja expression that evaluates to true or false. The `{{ }}` around it is \
        optional.",
    "examples": ["case.backend == 'cuda'"]
});
