//! Reads fields of a tool's JSON, with errors that name the field.

use anyhow::{Context, Result};
use serde_json::Value;

/// `value` as a number. `field` names it in the error.
pub fn number(value: &Value, field: &str) -> Result<f64> {
    value
        .as_f64()
        .with_context(|| format!("`{field}` is missing or no number"))
}

/// The array in the field `key` of `object`.
pub fn array<'a>(object: &'a Value, key: &str) -> Result<&'a Vec<Value>> {
    object[key]
        .as_array()
        .with_context(|| format!("`{key}` is missing or no array"))
}

/// The fields of `value`. Anything but an object has none.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
