//! Helpers for reading the rules of a generated schema: references, variants and keys.

use serde_json::{Value, json};

/// What the `$ref` of a named definition starts with.
pub(super) const DEFINITIONS_PREFIX: &str = "#/definitions/";

/// The entries of a JSON object. Any other value has none.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of a JSON array. Any other value has none.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The name of the definition in the `$ref` of `rule`.
pub fn direct_reference(rule: &Value) -> Option<&str> {
    rule["$ref"].as_str()?.strip_prefix(DEFINITIONS_PREFIX)
}

/// The name of the definition that `rule` stands for. Draft 7 ignores keywords beside a `$ref`, so
/// a rule that also has a description wraps its reference in an `allOf`.
pub(super) fn referenced_definition(rule: &Value) -> Option<&str> {
    direct_reference(rule).or_else(|| direct_reference(&rule["allOf"][0]))
}

/// The definition that `rule` refers to, or `rule` itself if it is not a reference.
pub(super) fn resolve<'a>(schema: &'a Value, rule: &'a Value) -> &'a Value {
    match referenced_definition(rule) {
        Some(name) => &schema["definitions"][name],
        None => rule,
    }
}

/// The `kind` that the `if` of `rule` tests for.
pub(super) fn tested_kind(rule: &Value) -> Option<&str> {
    rule["if"]["properties"]["kind"]["const"].as_str()
}

/// The variants of a table that has a `kind`, each as its kind and its rule.
pub(super) fn variants(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    items(&table["allOf"])
        .iter()
        .filter_map(|branch| Some((tested_kind(branch)?, &branch["then"])))
}

/// The keys that `table` itself describes, with their rules. A variant also lists its `kind` and
/// the keys that all variants share, but only to allow them; those are left out.
pub(super) fn described_keys(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entries(&table["properties"]).filter(|(key, rule)| {
        let is_shared_key = **rule == json!({});
        let is_variant_tag = *key == "kind" && rule.get("enum").is_none();
        !is_shared_key && !is_variant_tag
    })
}

/// `value` as it is written in TOML.
pub fn to_toml(value: &Value) -> String {
    toml::Value::try_from(value)
        .map(|value| value.to_string())
        .unwrap_or_default()
}
