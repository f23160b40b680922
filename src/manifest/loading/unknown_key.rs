//! Tells a layer of a manifest from any other TOML file, by looking for a key that no manifest has.
//!
//! A layer cannot be validated alone. It may leave out required keys and a table's `kind`, and it
//! may edit an item of an array by its index. So a key is accepted here if any variant has it.

use serde_json::Value;

use super::node::{Node, NodeContent};
use super::source::SourceSpan;
use crate::template::closest_match;

/// A key that the schema does not allow in its place.
pub(super) struct UnknownKey {
    pub span: SourceSpan,
    /// The key of the schema that it may be a misspelling of.
    pub suggestion: Option<String>,
}

/// The first key of `file`, at any depth, that `schema` does not have.
pub(super) fn find_unknown_key(file: &Node, schema: &Value) -> Option<UnknownKey> {
    let mut own_keys = file.clone();
    // Any file may have these two, which are gone by the time that it is validated.
    own_keys.remove("extends");
    let profiles = own_keys.remove("profiles");
    let mut layers = vec![&own_keys];
    if let Some(profiles) = &profiles {
        if !profiles.is_table() {
            layers.push(profiles);
        }
        layers.extend(profiles.children().into_iter().map(|(_, profile)| profile));
    }
    layers
        .into_iter()
        .find_map(|layer| find_under(layer, vec![schema], schema))
}

/// `rules` are the alternatives for `node`.
fn find_under<'a>(node: &Node, rules: Vec<&'a Value>, schema: &'a Value) -> Option<UnknownKey> {
    let allows_anything = rules.contains(&&Value::Bool(true));
    if allows_anything {
        return None;
    }
    let rules = with_subrules(rules, schema);
    if matches!(node.content, NodeContent::Scalar(_)) && !may_be_scalar(&rules) {
        return Some(UnknownKey {
            span: node.key_span.clone(),
            suggestion: None,
        });
    }
    for (key, child) in node.children() {
        let child_rules: Vec<&Value> = rules
            .iter()
            .filter_map(|rule| rule_for_child(rule, &key, node.is_table()))
            .collect();
        if child_rules.is_empty() && node.is_table() {
            let tables = rules
                .iter()
                .filter_map(|rule| rule["properties"].as_object());
            let known_keys = tables.flat_map(|table| table.keys().map(String::as_str));
            return Some(UnknownKey {
                span: child.key_span.clone(),
                suggestion: closest_match(&key, known_keys).map(str::to_owned),
            });
        }
        if let Some(unknown) = find_under(child, child_rules, schema) {
            return Some(unknown);
        }
    }
    None
}

/// False if `rules` allow only a table or an array. An error about that would quote the value, as in
/// another program's `[services] db = "postgres://user:password@host"`.
fn may_be_scalar(rules: &[&Value]) -> bool {
    let mut types = Vec::new();
    for rule in rules {
        if rule.get("const").is_some() || rule.get("enum").is_some() {
            return true;
        }
        match &rule["type"] {
            Value::Array(names) => types.extend(names.iter().filter_map(Value::as_str)),
            name => types.extend(name.as_str()),
        }
    }
    types.is_empty()
        || types
            .iter()
            .any(|name| !["object", "array", "null"].contains(name))
}

/// Adds the definitions that `rules` refer to, and the rules of all their variants.
fn with_subrules<'a>(mut rules: Vec<&'a Value>, schema: &'a Value) -> Vec<&'a Value> {
    let mut next = 0;
    while let Some(&rule) = rules.get(next) {
        next += 1;
        if let Some(reference) = rule["$ref"].as_str() {
            rules.extend(schema.pointer(reference.trim_start_matches('#')));
        }
        for keyword in ["allOf", "anyOf", "oneOf"] {
            rules.extend(rule[keyword].as_array().into_iter().flatten());
        }
        rules.extend(rule.get("then"));
        rules.extend(rule.get("else"));
    }
    rules
}

/// The rule for the entry `key` of a table, or for an item of an array. `None` if `rule` has no
/// place for it.
fn rule_for_child<'a>(rule: &'a Value, key: &str, is_in_table: bool) -> Option<&'a Value> {
    if key.parse::<usize>().is_ok()
        && let Some(item_rule) = rule.get("items")
    {
        return Some(item_rule);
    }
    if !is_in_table {
        return None;
    }
    let child_rule = rule["properties"]
        .get(key)
        .or(rule.get("additionalProperties"))?;
    (*child_rule != Value::Bool(false)).then_some(child_rule)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::manifest::loading::parse::parse_toml;
    use crate::manifest::schema::SCHEMA;

    /// The text of the first unknown key.
    fn unknown_key(text: &str) -> Option<&str> {
        let unknown = find_unknown_key(&parse_toml(text, 0).unwrap(), &SCHEMA)?;
        Some(&text[unknown.span.range])
    }

    #[test]
    fn every_shipped_manifest_has_only_known_keys() {
        let mut count = 0;
        for folder in ["scenarios", "examples"] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
            for entry in walkdir::WalkDir::new(folder)
                .max_depth(2)
                .into_iter()
                .flatten()
            {
                let name = entry.file_name().to_string_lossy();
                if name.ends_with(".toml") && !name.contains("lever") && !name.contains("ledger") {
                    let text = std::fs::read_to_string(entry.path()).unwrap();
                    assert_eq!(unknown_key(&text), None, "{name}");
                    count += 1;
                }
            }
        }
        assert!(count > 15, "{count}");
    }

    #[test]
    fn a_partial_layer_has_only_known_keys() {
        for layer in [
            "launch.ready.pattern = 'without its kind'",
            "phases.0.steps.1.timeout = '2s'\nlaunch.command.1 = '-v'",
            "vars.any.depth = [{ of = 'tables' }]",
            "profiles.release.checks.alive.min = 3",
            "collectors.c.metrics.m.path = 'p'\ngates.cpu.case.model = 'small'",
        ] {
            assert_eq!(unknown_key(layer), None);
        }
    }

    #[test]
    fn other_programs_files_are_told_apart_at_any_depth() {
        for (text, key) in [
            ("[registry]\ntoken = 'x'", "registry"),
            ("[secrets]\ntoken = 'x'", "token"),
            ("[profiles.default]\napi_key = 'x'", "api_key"),
            ("[services]\ndb = 'x'", "db"),
            ("secrets = 'x'", "secrets"),
            ("[profiles]\ndefault = 'x'", "default"),
            ("[services.db]\npassword = 'x'", "password"),
            ("[[inputs.mysql]]\nservers = ['x']", "servers"),
        ] {
            assert_eq!(unknown_key(text), Some(key));
        }
    }
}
