//! Generates a JSON Schema from Rust types, and adjusts it to TOML and to useful error messages.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::rules::entries;
use crate::manifest::types::Scenario;

/// The schema that a merged manifest is validated against.
pub static SCHEMA: LazyLock<Value> = LazyLock::new(generate_schema::<Scenario>);

/// The schema of `T` as a TOML document.
pub fn generate_schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07();
    let adjust_every_rule = RecursiveTransform(adjust_rule as fn(&mut Schema));
    settings.transforms.insert(0, Box::new(adjust_every_rule));
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn adjust_rule(rule: &mut Schema) {
    let Some(rule) = rule.as_object_mut() else {
        return;
    };
    remove_null_choices(rule);
    if rule.get("default").is_some_and(is_null_or_empty) {
        rule.shift_remove("default");
    }
    // The line breaks of a doc comment mean nothing in a tooltip or a table cell.
    if let Some(Value::String(description)) = rule.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Array(variants)) = rule.shift_remove("oneOf") {
        select_variant_by_kind(rule, variants);
    } else if rule.contains_key("type") && rule.contains_key("properties") {
        // Unknown keys are errors.
        rule.entry("additionalProperties").or_insert(false.into());
    }
}

/// Removes the `null` that the schema of an `Option` allows. TOML has no null: an optional key is
/// left out instead. Where a single type or alternative remains, it replaces the list.
fn remove_null_choices(rule: &mut Map<String, Value>) {
    for keyword in ["type", "enum", "anyOf"] {
        let Some(Value::Array(choices)) = rule.get_mut(keyword) else {
            continue;
        };
        choices.retain(|choice| !is_null_choice(choice));
        match (keyword, choices.as_slice()) {
            ("type", [only_type]) => rule["type"] = only_type.clone(),
            ("anyOf", [Value::Object(only_alternative)]) => {
                let only_alternative = only_alternative.clone();
                rule.shift_remove("anyOf");
                for (keyword, value) in only_alternative {
                    rule.entry(keyword).or_insert(value);
                }
            }
            _ => {}
        }
    }
}

/// Whether an entry of `enum`, `type` or `anyOf` stands for null.
fn is_null_choice(choice: &Value) -> bool {
    choice.is_null() || choice == "null" || choice["type"] == "null"
}

fn is_null_or_empty(value: &Value) -> bool {
    value.is_null() || *value == json!({}) || *value == json!([])
}

/// Rewrites the `oneOf` of a tagged enum as a `kind` key and one `if`/`then` for each variant.
///
/// A failed `oneOf` says only that no variant fits. In this form the validator reports the errors
/// of the variant that the user meant.
fn select_variant_by_kind(rule: &mut Map<String, Value>, variants: Vec<Value>) {
    let common_properties = rule.shift_remove("properties").unwrap_or(json!({}));
    let mut kinds = Vec::new();
    let mut branches = Vec::new();
    for mut variant in variants {
        let kind = variant["properties"]["kind"]["const"].clone();
        // A variant rejects unknown keys, so it has to list the common ones too.
        for (key, _) in entries(&common_properties) {
            variant["properties"][key] = json!({});
        }
        let has_this_kind = json!({"properties": {"kind": {"const": kind}}, "required": ["kind"]});
        branches.push(json!({"if": has_this_kind, "then": variant}));
        kinds.push(kind);
    }
    let mut properties = json!({
        "kind": {"description": "Selects the kind, which determines the other keys that are \
            allowed.", "enum": kinds}
    });
    for (key, common_rule) in entries(&common_properties) {
        properties[key] = common_rule.clone();
    }
    rule.insert("type".into(), "object".into());
    rule.insert("properties".into(), properties);
    rule.insert("required".into(), json!(["kind"]));
    rule.insert("allOf".into(), branches.into());
}
