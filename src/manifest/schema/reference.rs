//! Generates the manifest reference, `docs/reference.md`, from the schema.

use serde_json::Value;

use super::examples::schema_with_examples;
use super::rules::{
    described_keys, entries, items, referenced_definition, resolve, to_toml, variants,
};

const INTRODUCTION: &str = "# Manifest reference\n\n\
    This page lists every key of a manifest. `runner schema reference` generates it from the \
        schema. \
    [Scenarios](scenarios.md) explains how the parts work together, and the \
        [glossary](glossary.md) defines terms such as arm, case, round and window.\n";

/// The page in Markdown: a table of keys for each manifest table and each of its kinds, and then a
/// table of the value types.
pub fn reference_page() -> String {
    let schema = schema_with_examples();
    let mut page = String::from(INTRODUCTION);
    page += &table_section(&schema, "## Scenario", &schema);
    for (name, rule) in entries(&schema["definitions"]) {
        if rule.get("properties").is_none() {
            continue;
        }
        page += &table_section(&schema, &format!("## {name}"), rule);
        // A guard has the same variants as a step, so they are not listed twice.
        if name == "GuardStep" {
            page += "\nIt also takes the keys of its `kind`, which are listed under \
                [Step](#step).\n";
            continue;
        }
        for (kind, variant) in variants(rule) {
            page += &table_section(&schema, &format!("### {name} `{kind}`"), variant);
        }
    }
    page + &value_types_section(&schema)
}

/// The heading, the description and the keys of one manifest table.
fn table_section(schema: &Value, heading: &str, table: &Value) -> String {
    let mut section = format!("\n{heading}\n\n");
    let introduction = description(table);
    if !introduction.is_empty() {
        section += &format!("{introduction}\n\n");
    }
    section += "| Key | Type | Default | Meaning | Example |\n|---|---|---|---|---|\n";
    for (key, rule) in described_keys(table) {
        section += &key_row(schema, key, table, key);
        // An inline table has no section of its own, so its keys are listed here, as `fit.x`.
        for (inner_key, _) in described_keys(rule) {
            section += &key_row(schema, &format!("{key}.{inner_key}"), rule, inner_key);
        }
    }
    section
}

/// The row for the `key` of `table`, whose first cell is `label`.
fn key_row(schema: &Value, label: &str, table: &Value, key: &str) -> String {
    let rule = &table["properties"][key];
    let default = match rule.get("default") {
        Some(default) => inline_code(default),
        None if items(&table["required"]).contains(&key.into()) => "required".into(),
        None => "none".into(),
    };
    format!(
        "| `{label}` | {} | {default} | {} | {} |\n",
        type_label(schema, rule),
        description(rule),
        inline_code(&rule["examples"][0])
    )
}

/// The definitions that are neither tables nor enums, such as `Duration`.
fn value_types_section(schema: &Value) -> String {
    let mut section = String::from("\n## Values\n\n| Type | Meaning | Examples |\n|---|---|---|\n");
    for (name, rule) in entries(&schema["definitions"]) {
        if rule.get("properties").is_none() && rule.get("enum").is_none() {
            let examples = inline_code_list(items(&rule["examples"]));
            section += &format!("| {name} | {} | {examples} |\n", description(rule));
        }
    }
    section
}

/// What the "Type" column says of `rule`: its choices, a link to its definition, or a TOML type.
fn type_label(schema: &Value, rule: &Value) -> String {
    let resolved = resolve(schema, rule);
    if let Some(choices) = resolved["enum"].as_array() {
        return inline_code_list(choices);
    }
    match referenced_definition(rule) {
        Some(name) if resolved.get("properties").is_some() => {
            format!("[{name}](#{})", name.to_lowercase())
        }
        Some("Check") => "[GuardStep](#guardstep) or [BoundCheck](#boundcheck)".into(),
        Some(name) => format!("[{name}](#values)"),
        None => unnamed_type_label(schema, rule),
    }
}

fn unnamed_type_label(schema: &Value, rule: &Value) -> String {
    if let Some(alternatives) = rule["anyOf"].as_array() {
        let labels: Vec<String> = alternatives
            .iter()
            .map(|alternative| type_label(schema, alternative))
            .collect();
        return labels.join(" or ");
    }
    if let Some(types) = rule["type"].as_array() {
        let names: Vec<&str> = types.iter().filter_map(Value::as_str).collect();
        return names.join(" or ");
    }
    if let Some(constant) = rule.get("const") {
        return inline_code(constant);
    }
    if rule["type"] == "array" {
        return format!("array of {}", type_label(schema, &rule["items"]));
    }
    let entry_rule = &rule["additionalProperties"];
    if entry_rule.is_object() {
        return format!("table of {}", type_label(schema, entry_rule));
    }
    match rule["type"].as_str() {
        Some("object") => "table".into(),
        Some(name) => name.into(),
        None => "any".into(),
    }
}

fn description(rule: &Value) -> String {
    escape_for_table_cell(rule["description"].as_str().unwrap_or_default())
}

fn inline_code(value: &Value) -> String {
    format!("`{}`", escape_for_table_cell(&to_toml(value)))
}

fn inline_code_list(values: &[Value]) -> String {
    let formatted: Vec<String> = values.iter().map(inline_code).collect();
    formatted.join(", ")
}

fn escape_for_table_cell(text: &str) -> String {
    text.replace('|', "\\|")
}
