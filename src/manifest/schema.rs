//! The manifest's JSON Schema, made from its types and reshaped so that its errors say something.

use std::sync::LazyLock;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use super::types::Scenario;

pub use super::types::FORMAT_VERSION as FORMAT;

pub static SCHEMA: LazyLock<Value> = LazyLock::new(of::<Scenario>);

pub fn of<T: schemars::JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07();
    settings
        .transforms
        .insert(0, Box::new(RecursiveTransform(reshape as fn(&mut Schema))));
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn reshape(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    drop_null(schema);
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Array(variants)) = schema.shift_remove("oneOf") {
        by_kind(schema, variants);
    } else if schema.contains_key("type") && schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
}

/// TOML has no null: what is optional is left out.
fn drop_null(schema: &mut Map<String, Value>) {
    for key in ["type", "enum", "anyOf"] {
        let Some(Value::Array(choices)) = schema.get_mut(key) else {
            continue;
        };
        choices
            .retain(|choice| !(choice.is_null() || choice == "null" || choice["type"] == "null"));
        match (key, &choices[..]) {
            ("type", [only]) => schema["type"] = only.clone(),
            ("anyOf", [Value::Object(only)]) => {
                let only = only.clone();
                schema.shift_remove("anyOf");
                only.into_iter()
                    .for_each(|(key, value)| _ = schema.entry(key).or_insert(value));
            }
            _ => {}
        }
    }
    schema.retain(|key, value| {
        key != "default" || !(value.is_null() || *value == json!({}) || *value == json!([]))
    });
}

/// A failed `oneOf` says only that no variant fits. With `kind` as an enum and an `if` for each variant, the
/// error is the one of the variant that was meant.
fn by_kind(schema: &mut Map<String, Value>, variants: Vec<Value>) {
    let common = schema.shift_remove("properties").unwrap_or(json!({}));
    let (mut kinds, mut branches) = (Vec::new(), Vec::new());
    for mut variant in variants {
        let kind = variant["properties"]["kind"]["const"].clone();
        for key in common.as_object().into_iter().flat_map(Map::keys) {
            variant["properties"][key] = json!({});
        }
        branches.push(
            json!({"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": variant}),
        );
        kinds.push(kind);
    }
    let mut properties = json!({"kind": {"description": "Picks the variant, and with it the other keys.", "enum": kinds}});
    common
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| properties[key] = value.clone());
    schema.extend([
        ("type".into(), "object".into()),
        ("properties".into(), properties),
        ("required".into(), json!(["kind"])),
        ("allOf".into(), branches.into()),
    ]);
}
