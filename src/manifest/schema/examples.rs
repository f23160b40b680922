//! Adds an example to each key of the schema, for editors' tooltips and the reference page.

use serde_json::Value;

use super::generate::SCHEMA;
use super::rules::{described_keys, items, resolve, tested_kind};

/// Its table `in.NAME` has the examples for one definition or kind, and `any` has the rest.
const EXAMPLES_TOML: &str = include_str!("../examples.toml");

/// The schema that manifests are validated against, with an example for each key.
pub(super) fn schema_with_examples() -> Value {
    let examples: Value = toml::from_str(EXAMPLES_TOML).unwrap_or_default();
    let mut schema = SCHEMA.clone();
    add_examples(&mut schema, "Scenario", &examples);
    if let Some(Value::Object(definitions)) = schema.get_mut("definitions") {
        for (name, definition) in definitions {
            add_examples(definition, name, &examples);
        }
    }
    schema
}

/// Adds examples to the keys of `table`, of its inline tables and of its variants. `table_name` is
/// the name of its definition, or its kind if it is a variant.
fn add_examples(table: &mut Value, table_name: &str, examples: &Value) {
    let keys: Vec<String> = described_keys(table).map(|(key, _)| key.clone()).collect();
    for key in keys {
        let rule = &mut table["properties"][&key];
        let written = examples["in"][table_name]
            .get(&key)
            .or(examples["any"].get(&key));
        let example = written.cloned().or_else(|| non_default_choice(rule));
        rule["examples"] = Value::from_iter(example);
        add_examples(rule, table_name, examples);
    }
    let Some(Value::Array(branches)) = table.get_mut("allOf") else {
        return;
    };
    for branch in branches {
        let kind = tested_kind(branch).unwrap_or_default().to_owned();
        if let Some(variant) = branch.get_mut("then") {
            add_examples(variant, &kind, examples);
        }
    }
}

/// An example for a boolean or an enum: a value other than its default.
fn non_default_choice(rule: &Value) -> Option<Value> {
    let value_type = resolve(&SCHEMA, rule);
    if value_type["type"] == "boolean" {
        return Some(Value::Bool(rule["default"] != true));
    }
    items(&value_type["enum"])
        .iter()
        .find(|choice| **choice != rule["default"])
        .cloned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::schema::rules::{entries, variants};

    /// The keys of the scenario, of each definition, of each variant and of their inline tables.
    fn all_keys(schema: &Value) -> Vec<(&String, &Value)> {
        let mut tables = vec![schema];
        for (_, definition) in entries(&schema["definitions"]) {
            tables.push(definition);
            tables.extend(variants(definition).map(|(_, variant)| variant));
        }
        let mut keys = Vec::new();
        for (key, rule) in tables.into_iter().flat_map(described_keys) {
            keys.push((key, rule));
            keys.extend(described_keys(rule));
        }
        keys
    }

    fn has_valid_example(schema: &Value, rule: &Value) -> bool {
        let standalone_rule = json!({
            "$schema": schema["$schema"],
            "allOf": [rule],
            "definitions": schema["definitions"],
        });
        let example = rule["examples"].get(0);
        example.is_some_and(|example| jsonschema::is_valid(&standalone_rule, example))
    }

    #[test]
    fn every_key_has_a_description_and_a_valid_example() {
        let schema = schema_with_examples();
        let keys = all_keys(&schema);
        assert!(keys.len() > 200);
        let undocumented: Vec<_> = keys
            .into_iter()
            .filter(|(_, rule)| {
                !rule["description"].is_string() || !has_valid_example(&schema, rule)
            })
            .collect();
        assert_eq!(undocumented, []);
    }
}
