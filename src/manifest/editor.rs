//! The schema as it is published. An editor sees one layer at a time, so it also gets a loose form of each
//! table, which requires nothing and lists the keys of every `kind`.

use serde_json::{Map, Value, json};

use super::schema::SCHEMA;

const REFERENCE: &str = "#/definitions/";

/// The definition that `rule` stands for, or else `rule`.
pub(super) fn meaning<'a>(schema: &'a Value, rule: &'a Value) -> &'a Value {
    definition(rule).map_or(rule, |name| &schema["definitions"][name])
}

pub(super) fn definition(rule: &Value) -> Option<&str> {
    rule["$ref"]
        .as_str()
        .or(rule["allOf"][0]["$ref"].as_str())?
        .strip_prefix(REFERENCE)
}

/// Each variant of a table with a `kind`.
pub(super) fn variants(rule: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let branches = rule["allOf"].as_array().into_iter().flatten();
    branches.filter_map(|branch| {
        Some((
            branch["if"]["properties"]["kind"]["const"].as_str()?,
            &branch["then"],
        ))
    })
}

/// Without those that a variant only lists because they are common to all.
pub(super) fn own_keys(rule: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let keys = rule["properties"].as_object().into_iter().flatten();
    keys.filter(|(key, rule)| **rule != json!({}) && (*key != "kind" || rule.get("enum").is_some()))
}

pub(super) fn as_toml(value: &Value) -> String {
    toml::Value::try_from(value)
        .map(|value| value.to_string())
        .unwrap_or_default()
}

/// The schema that `runner` validates with, and an example for each key.
pub(super) fn with_examples() -> Value {
    let (mut schema, examples) = (
        SCHEMA.clone(),
        toml::from_str(include_str!("examples.toml")).unwrap_or_default(),
    );
    add_examples(&mut schema, "Scenario", &examples);
    for (name, rule) in schema["definitions"].as_object_mut().into_iter().flatten() {
        add_examples(rule, name, &examples);
    }
    schema
}

fn add_examples(table: &mut Value, section: &str, examples: &Value) {
    for key in own_keys(table)
        .map(|(key, _)| key.clone())
        .collect::<Vec<_>>()
    {
        let rule = &mut table["properties"][&key];
        let given = examples["in"][section]
            .get(&key)
            .or(examples["any"].get(&key))
            .cloned();
        let kind = meaning(&SCHEMA, rule);
        let flag = (kind["type"] == "boolean").then(|| (rule["default"] != true).into());
        let choice = kind["enum"]
            .as_array()
            .and_then(|choices| choices.iter().find(|choice| **choice != rule["default"]))
            .cloned();
        rule["examples"] = given.or(flag).or(choice).into_iter().collect();
        add_examples(rule, section, examples);
    }
    for branch in table
        .get_mut("allOf")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        let kind = branch["if"]["properties"]["kind"]["const"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        branch
            .get_mut("then")
            .into_iter()
            .for_each(|variant| add_examples(variant, &kind, examples));
    }
}

pub fn editor_schema() -> Value {
    let mut strict = with_examples();
    let mut definitions = strict["definitions"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for (name, rule) in strict["definitions"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, rule)| is_table(rule))
    {
        definitions.insert(format!("Loose{name}"), loose(&strict, rule));
    }
    let mut layer = loose(&strict, &strict);
    let mut published = json!({"$schema": strict["$schema"], "title": strict["title"]});
    for table in [&mut strict, &mut layer]
        .into_iter()
        .filter_map(Value::as_object_mut)
    {
        table.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "definitions"));
    }
    layer
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| published[key] = value.clone());
    published["properties"]["profiles"]["additionalProperties"] =
        json!({"$ref": format!("{REFERENCE}Profile")});
    // A file with neither key is a part for others to extend.
    published["if"] = json!({"anyOf": [{"required": ["format"]}, {"required": ["name"]}], "not": {"required": ["extends"]}});
    published["then"] = json!({"$ref": format!("{REFERENCE}Scenario")});
    layer["properties"]
        .as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, _| key != "profiles" && key != "extends"));
    definitions.extend([("Profile".into(), layer), ("Scenario".into(), strict)]);
    published["definitions"] = definitions.into();
    published
}

fn is_table(rule: &Value) -> bool {
    rule.get("properties").is_some() || rule.get("if").is_some()
}

/// Taplo shows nothing of a rule that has an `allOf`, and does not look into a `then`. So what is there to be
/// shown stands in the rule itself, and what is there only to validate stands behind an `if` that always holds.
fn loose(schema: &Value, rule: &Value) -> Value {
    let mut out = rule.clone();
    let Some(keys) = out.as_object_mut() else {
        return out;
    };
    let branches = keys.shift_remove("allOf");
    if let Some(name) = definition(rule) {
        keys.shift_remove("$ref");
        match meaning(schema, rule) {
            table if is_table(table) => {
                _ = keys.insert(
                    "anyOf".into(),
                    json!([{"$ref": format!("{REFERENCE}Loose{name}")}]),
                )
            }
            value => value
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, own)| _ = keys.entry(key).or_insert(own.clone())),
        }
        return out;
    }
    keys.retain(|key, _| !matches!(key.as_str(), "required" | "if" | "then" | "else"));
    if let Some(inner) = rule.get("additionalProperties") {
        out["additionalProperties"] = loose(schema, inner);
    }
    if let Some(item) = rule
        .get("items")
        .filter(|item| is_table(meaning(schema, item)))
    {
        // An array is replaced whole, so its items are too; `phases.0.steady` reaches into one.
        out["items"] = json!({"anyOf": loose(schema, item)["anyOf"], "if": true, "then": item});
        out["type"] = json!(["array", "object"]);
    }
    if is_table(rule) {
        (out["properties"], out["additionalProperties"]) =
            (all_keys(schema, rule).into(), false.into());
    }
    if let Some(Value::Array(branches)) = branches {
        let names = |branch: &Value| {
            branch["then"]["properties"]
                .as_object()
                .map(|keys| keys.keys().cloned().collect::<Value>())
        };
        let branches = branches
            .iter()
            .map(|branch| json!({"if": branch["if"], "then": {"propertyNames": {"enum": names(branch)}}}));
        (out["if"], out["then"]) = (true.into(), json!({"allOf": branches.collect::<Value>()}));
    }
    out
}

/// Those of every variant, each with all that a tooltip should say.
fn all_keys(schema: &Value, rule: &Value) -> Map<String, Value> {
    let tables = [Some(rule), rule.get("then"), rule.get("else")]
        .into_iter()
        .flatten()
        .map(|table| meaning(schema, table));
    let tables = tables.flat_map(|table| [("", table)].into_iter().chain(variants(table)));
    let mut uses: indexmap::IndexMap<&String, Vec<(&str, &Value)>> = indexmap::IndexMap::new();
    tables.for_each(|(kind, table)| {
        own_keys(table).for_each(|(key, rule)| uses.entry(key).or_default().push((kind, rule)))
    });
    let merged = |(key, uses): (&String, Vec<(&str, &Value)>)| {
        let tips = uses.iter().map(|(kind, rule)| {
            let default = rule
                .get("default")
                .map(|default| format!(" Default: `{}`.", as_toml(default)))
                .unwrap_or_default();
            let kind = if kind.is_empty() {
                String::new()
            } else {
                format!("In `{kind}`: ")
            };
            let description = rule["description"].as_str().unwrap_or_default();
            format!(
                "{kind}{description}{default} Example: `{key} = {}`",
                as_toml(&rule["examples"][0])
            )
        });
        let mut forms: Vec<Value> = uses.iter().map(|(_, rule)| loose(schema, rule)).collect();
        let mut merged = forms[0].clone();
        for form in forms.iter_mut().filter_map(Value::as_object_mut) {
            form.retain(|key, _| !matches!(key.as_str(), "description" | "examples" | "default"));
        }
        if forms.iter().any(|form| *form != forms[0]) {
            merged = json!({"examples": merged["examples"], "if": true, "then": {"anyOf": forms}});
        }
        merged["description"] = tips.collect::<Vec<_>>().join("\n\n").into();
        (key.clone(), merged)
    };
    uses.into_iter().map(merged).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_has_a_description_and_an_example_that_keeps_its_rule() {
        let schema = with_examples();
        let tables = [&schema]
            .into_iter()
            .chain(schema["definitions"].as_object().unwrap().values());
        let tables = tables.flat_map(|table| {
            [table]
                .into_iter()
                .chain(variants(table).map(|(_, variant)| variant))
        });
        let keys: Vec<_> = tables
            .flat_map(own_keys)
            .flat_map(|key| [key].into_iter().chain(own_keys(key.1)))
            .collect();
        assert!(keys.len() > 200);
        let wrong = keys.into_iter().filter(|(_, rule)| {
            let alone =
                json!({"$schema": schema["$schema"], "allOf": [rule], "definitions": schema["definitions"]});
            !(rule["description"].is_string()
                && rule["examples"].get(0).is_some_and(|example| jsonschema::is_valid(&alone, example)))
        });
        assert_eq!(wrong.collect::<Vec<_>>(), []);
    }
}
