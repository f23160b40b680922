//! Reads fields of a tool's JSON, with errors that name the field.

use anyhow::{Context, Result};
use serde_json::Value;

/// `value` as a number. `field` names it in the error.
pub fn number(value: &Value, field: &str) -> Result<f64> {
    value
        .as_f64()
        .with_context(|| format!("`{field}` is missing or no number"))
}

/// `value` as a number, or NaN if the tool wrote one that JSON cannot express. Such a number is null,
/// or a text such as JMH's `"NaN"`.
pub fn number_or_nan(value: &Value, field: &str) -> Result<f64> {
    if value.is_null() || matches!(value.as_str(), Some("" | "NaN" | "+INF" | "-INF")) {
        return Ok(f64::NAN);
    }
    number(value, field)
}

/// The text in the field `key` of `object`.
pub fn text<'a>(object: &'a Value, key: &str) -> Result<&'a str> {
    object[key]
        .as_str()
        .with_context(|| format!("`{key}` is missing or no text"))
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
