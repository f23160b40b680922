//! The schema that is published for editors.
//!
//! An editor sees one file at a time, and a file may give only part of a table and inherit the
//! rest. So each table also gets a "loose" form, which requires no key and lists the keys of every
//! `kind`. The strict form applies only to a file that is a complete scenario.
//!
//! Taplo, the TOML language server, shows no tooltip for a rule that has an `allOf`, and does not
//! look inside a `then`. A loose rule therefore holds directly whatever is to be shown, and puts
//! what only validates into the `then` of an `"if": true`.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::examples::schema_with_examples;
use super::rules::{
    DEFINITIONS_PREFIX, described_keys, entries, referenced_definition, resolve, to_toml, variants,
};

/// The keywords that belong only at the top of a schema document.
const DOCUMENT_KEYWORDS: [&str; 3] = ["$schema", "title", "definitions"];
/// The keywords that could reject a table for being incomplete.
const STRICT_KEYWORDS: [&str; 4] = ["required", "if", "then", "else"];
/// The keywords that document a key without restricting its value.
const ANNOTATION_KEYWORDS: [&str; 3] = ["description", "examples", "default"];
/// The top-level keys that a profile cannot have.
const FILE_ONLY_KEYS: [&str; 2] = ["profiles", "extends"];

/// The schema that `runner schema` prints.
pub fn editor_schema() -> Value {
    let mut strict = schema_with_examples();
    let mut definitions = strict["definitions"].clone();
    for (name, rule) in entries(&strict["definitions"]) {
        if is_table(rule) {
            definitions[format!("Loose{name}")] = loosen(&strict, rule);
        }
    }
    let mut published = json!({"$schema": strict["$schema"], "title": strict["title"]});
    let mut loose = loosen(&strict, &strict);
    remove_keys(&mut loose, &DOCUMENT_KEYWORDS);
    remove_keys(&mut strict, &DOCUMENT_KEYWORDS);

    for (keyword, value) in entries(&loose) {
        published[keyword] = value.clone();
    }
    published["properties"]["profiles"]["additionalProperties"] = reference_to("Profile");
    // A file with neither `format` nor `name` is a fragment for other files to extend.
    published["if"] = json!({
        "anyOf": [{"required": ["format"]}, {"required": ["name"]}],
        "not": {"required": ["extends"]},
    });
    published["then"] = reference_to("Scenario");

    let mut profile = loose;
    remove_keys(&mut profile["properties"], &FILE_ONLY_KEYS);
    definitions["Profile"] = profile;
    definitions["Scenario"] = strict;
    published["definitions"] = definitions;
    published
}

fn reference_to(definition: &str) -> Value {
    json!({"$ref": format!("{DEFINITIONS_PREFIX}{definition}")})
}

fn remove_keys(object: &mut Value, keys: &[&str]) {
    if let Value::Object(entries) = object {
        entries.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Whether `rule` describes a table with known keys, or a choice between two such tables.
fn is_table(rule: &Value) -> bool {
    rule.get("properties").is_some() || rule.get("if").is_some()
}

/// The loose form of `rule`, which is part of `schema`.
fn loosen(schema: &Value, rule: &Value) -> Value {
    if !rule.is_object() {
        return rule.clone();
    }
    if let Some(name) = referenced_definition(rule) {
        return loosen_reference(rule, name, resolve(schema, rule));
    }
    let mut loose = rule.clone();
    remove_keys(&mut loose, &["allOf"]);
    remove_keys(&mut loose, &STRICT_KEYWORDS);
    if let Some(entry_rule) = rule.get("additionalProperties") {
        loose["additionalProperties"] = loosen(schema, entry_rule);
    }
    if let Some(item_rule) = rule.get("items")
        && is_table(resolve(schema, item_rule))
    {
        // An array replaces the inherited one, so its items must be complete.
        let loose_item = loosen(schema, item_rule);
        loose["items"] = json!({"anyOf": loose_item["anyOf"], "if": true, "then": item_rule});
        // A table of indexes, as in `phases.0.steady`, edits the inherited array instead.
        loose["type"] = json!(["array", "object"]);
    }
    if is_table(rule) {
        loose["properties"] = keys_of_all_variants(schema, rule).into();
        loose["additionalProperties"] = false.into();
    }
    if let Some(branches) = rule["allOf"].as_array() {
        let key_restrictions: Vec<Value> = branches.iter().map(restrict_key_names).collect();
        loose["if"] = true.into();
        loose["then"] = json!({"allOf": key_restrictions});
    }
    loose
}

/// Points a reference to a table at the table's loose form. Any other `definition` is copied into
/// the rule, where Taplo can see it.
fn loosen_reference(rule: &Value, name: &str, definition: &Value) -> Value {
    let mut loose = rule.clone();
    remove_keys(&mut loose, &["allOf", "$ref"]);
    if is_table(definition) {
        loose["anyOf"] = json!([reference_to(&format!("Loose{name}"))]);
        return loose;
    }
    for (keyword, value) in entries(definition) {
        if loose.get(keyword).is_none() {
            loose[keyword] = value.clone();
        }
    }
    loose
}

/// Reduces the `if`/`then` of a variant to a check that only this variant's keys are used.
fn restrict_key_names(branch: &Value) -> Value {
    let key_names: Option<Vec<&String>> = branch["then"]["properties"]
        .as_object()
        .map(|properties| properties.keys().collect());
    json!({"if": branch["if"], "then": {"propertyNames": {"enum": key_names}}})
}

/// The rule that a key has in one variant of a table.
struct KeyRule<'a> {
    /// `None` if the key does not depend on the `kind`.
    kind: Option<&'a str>,
    rule: &'a Value,
}

/// A loose rule for each key that `table` can have, whatever its `kind`.
fn keys_of_all_variants(schema: &Value, table: &Value) -> Map<String, Value> {
    let mut rules_by_key: IndexMap<&String, Vec<KeyRule>> = IndexMap::new();
    // A check is one of two tables, which are in the `then` and the `else` of its rule.
    let alternatives = [Some(table), table.get("then"), table.get("else")];
    for alternative in alternatives.into_iter().flatten() {
        let alternative = resolve(schema, alternative);
        for (key, rule) in described_keys(alternative) {
            let key_rule = KeyRule { kind: None, rule };
            rules_by_key.entry(key).or_default().push(key_rule);
        }
        for (kind, variant) in variants(alternative) {
            for (key, rule) in described_keys(variant) {
                let key_rule = KeyRule {
                    kind: Some(kind),
                    rule,
                };
                rules_by_key.entry(key).or_default().push(key_rule);
            }
        }
    }
    rules_by_key
        .into_iter()
        .map(|(key, key_rules)| (key.clone(), merge_key_rules(schema, key, &key_rules)))
        .collect()
}

/// One loose rule that accepts what any of `key_rules` accepts, with a tooltip that covers them
/// all.
fn merge_key_rules(schema: &Value, key: &str, key_rules: &[KeyRule]) -> Value {
    let mut loose_rules: Vec<Value> = key_rules
        .iter()
        .map(|key_rule| loosen(schema, key_rule.rule))
        .collect();
    let mut merged = loose_rules.first().cloned().unwrap_or_default();
    for loose_rule in &mut loose_rules {
        remove_keys(loose_rule, &ANNOTATION_KEYWORDS);
    }
    let accept_different_values = loose_rules.array_windows().any(|[a, b]| a != b);
    if accept_different_values {
        merged =
            json!({"examples": merged["examples"], "if": true, "then": {"anyOf": loose_rules}});
    }
    let tooltips: Vec<String> = key_rules
        .iter()
        .map(|key_rule| tooltip(key, key_rule))
        .collect();
    merged["description"] = tooltips.join("\n\n").into();
    merged
}

/// The description of a key, followed by its default and an example.
fn tooltip(key: &str, KeyRule { kind, rule }: &KeyRule) -> String {
    let mut tooltip = String::new();
    if let Some(kind) = kind {
        tooltip += &format!("In `{kind}`: ");
    }
    tooltip += rule["description"].as_str().unwrap_or_default();
    if let Some(default) = rule.get("default") {
        tooltip += &format!(" Default: `{}`.", to_toml(default));
    }
    tooltip += &format!(" Example: `{key} = {}`", to_toml(&rule["examples"][0]));
    tooltip
}
