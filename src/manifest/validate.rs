//! Validation against the schema, worded for people who write TOML.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use super::diagnostic::{Problem, Repair, suggest};
use super::node::{KeyPath, key_path};
use super::schema::FORMAT;
use crate::template::{closest_match, scalar_text};

pub fn against_schema(manifest: &Value, schema: &Value) -> anyhow::Result<Vec<Problem>> {
    if let Some(format) = manifest["format"]
        .as_u64()
        .filter(|format| *format > FORMAT)
    {
        let why = format!(
            "this manifest is in format {format}, and this runner reads up to {FORMAT}; update it"
        );
        return Ok(vec![Problem::new(key_path!["format"], why)]);
    }
    let validator = jsonschema::validator_for(schema)
        .map_err(|error| anyhow::anyhow!("the schema is broken: {error}"))?;
    Ok(validator
        .iter_errors(manifest)
        .flat_map(|error| problems(&error, schema))
        .collect())
}

fn problems(error: &ValidationError, schema: &Value) -> Vec<Problem> {
    let at = KeyPath(
        error
            .instance_path()
            .segments()
            .map(|segment| segment.to_string())
            .collect(),
    );
    let (found, keyword) = (&**error.instance(), error.schema_path().as_str());
    let rule = keyword
        .rsplit_once('/')
        .and_then(|(rule, _)| schema.pointer(rule))
        .unwrap_or(&Value::Null);
    let message = match error.kind() {
        Kind::AdditionalProperties { unexpected } => {
            let known = || {
                rule["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(|keys| keys.keys().map(String::as_str))
            };
            let unknown = |key: &String| {
                let repair = closest_match(key, known())
                    .map_or(Repair::Remove, |near| Repair::Rename(near.into()));
                Problem::in_key(
                    at.join(key),
                    format!("unknown key `{key}`{}", suggest(key, known())),
                )
                .repaired_by(Some(repair))
            };
            return unexpected.iter().map(unknown).collect();
        }
        Kind::Required { property } => {
            // A slip in its name is reported as that.
            let (wanted, keys) = (
                scalar_text(property),
                found.as_object().into_iter().flat_map(|table| table.keys()),
            );
            let known = || {
                rule["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(|keys| keys.keys().map(String::as_str))
            };
            let slipped = wanted != "kind"
                && keys
                    .into_iter()
                    .any(|key| closest_match(key, known()) == Some(&wanted));
            return Vec::from_iter(
                (!slipped).then(|| Problem::in_key(at, format!("`{wanted}` is missing here"))),
            );
        }
        Kind::AnyOf { context } => {
            // The branch of the right type is the one that was meant.
            let wrong_type = |inner: &ValidationError| {
                matches!(inner.kind(), Kind::Type { .. })
                    && inner.instance_path() == error.instance_path()
            };
            match context.iter().find(|branch| !branch.iter().any(wrong_type)) {
                Some(meant) => {
                    return meant
                        .iter()
                        .flat_map(|inner| problems(inner, schema))
                        .collect();
                }
                None => format!("{} does not fit here", type_of(found)),
            }
        }
        Kind::Enum { options } => {
            let (typed, options) = (
                scalar_text(found),
                options
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str),
            );
            format!(
                "`{typed}` is not one of the choices{}",
                suggest(&typed, options)
            )
        }
        Kind::Type { .. } => wrong_type(found, rule, keyword),
        Kind::Pattern { .. } => "a SHA-256 is 64 hexadecimal digits".into(),
        Kind::MinItems { .. } | Kind::MinProperties { .. } | Kind::MinLength { .. } => {
            "this cannot be empty".into()
        }
        Kind::UniqueItems => "a value is listed twice".into(),
        _ => error.to_string(),
    };
    vec![Problem::new(at, message).repaired_by(stand_in(found, rule, keyword).map(Repair::Replace))]
}

/// A value that keeps `rule`, and means about what `found` did.
fn stand_in(found: &Value, rule: &Value, keyword: &str) -> Option<Value> {
    if let Some(options) = rule["enum"].as_array() {
        return closest_match(found.as_str()?, options.iter().filter_map(Value::as_str))
            .map(Value::from);
    }
    match found {
        Value::Number(number) if keyword.contains("/Duration") => Some(format!("{number}s").into()),
        Value::String(_) if keyword.contains("/Command/") => Some(["program"].into()),
        Value::Number(number) if keyword.contains("/Template/") => Some(number.to_string().into()),
        Value::String(text) if rule["type"] == "integer" || rule["type"] == "boolean" => {
            text.parse().ok()
        }
        Value::String(_) if keyword.ends_with("/pattern") => Some("0".repeat(64).into()),
        Value::String(text) if rule["type"] == "array" => Some([text.as_str()].into()),
        _ => None,
    }
}

fn wrong_type(found: &Value, rule: &Value, keyword: &str) -> String {
    match found {
        Value::Number(number) if keyword.contains("/Duration") => {
            format!("a duration needs a unit, as in \"{number}s\"")
        }
        Value::String(line) if keyword.contains("/Command/") => {
            let words: Vec<String> = line
                .split_whitespace()
                .take(6)
                .map(|word| format!("{word:?}"))
                .collect();
            let example = if line.contains(['{', '"', '\'']) {
                r#""app", "--flag""#.into()
            } else {
                words.join(", ")
            };
            format!("a command is an array of arguments, as in [{example}]; no shell splits it")
        }
        // TOML would read 1.10 as 1.1.
        Value::Number(_) if keyword.contains("/Template/") => {
            "put this number in quotes, so that it stays as written".into()
        }
        _ => {
            let types = rule["type"]
                .as_array()
                .map_or(std::slice::from_ref(&rule["type"]), Vec::as_slice);
            let expected: Vec<_> = types
                .iter()
                .filter_map(Value::as_str)
                .map(type_name)
                .collect();
            format!(
                "expected {}, found {}",
                expected.join(" or "),
                type_of(found)
            )
        }
    }
}

fn type_name(json_type: &str) -> &'static str {
    match json_type {
        "object" => "a table",
        "array" => "an array",
        "string" => "a string",
        "integer" => "a whole number",
        "boolean" => "true or false",
        _ => "a number",
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Object(_) => "a table",
        Value::Array(_) => "an array",
        Value::String(_) => "a string",
        Value::Bool(_) => "a boolean",
        Value::Number(_) | Value::Null => "a number",
    }
}
