//! The manifest reference, as Markdown made from the schema.

use serde_json::Value;

use super::editor::{as_toml, definition, meaning, own_keys, variants, with_examples};

pub fn reference_page() -> String {
    let schema = with_examples();
    let mut page = String::from(
        "# Manifest reference\n\n`runner schema reference` makes this page from the schema. \
        [Scenarios](scenarios.md) says how the parts work together.\n",
    );
    section(&mut page, &schema, "## Scenario", &schema);
    let definitions = || schema["definitions"].as_object().into_iter().flatten();
    for (name, rule) in definitions().filter(|(_, rule)| rule.get("properties").is_some()) {
        section(&mut page, &schema, &format!("## {name}"), rule);
        if name == "GuardStep" {
            page += "\nIt has the keys of its kind of [Step](#step) too.\n";
        }
        for (kind, variant) in variants(rule).filter(|_| name != "GuardStep") {
            section(&mut page, &schema, &format!("### {name} `{kind}`"), variant);
        }
    }
    page += "\n## Values\n\n| Type | Meaning | Examples |\n|---|---|---|\n";
    for (name, rule) in definitions()
        .filter(|(_, rule)| rule.get("properties").is_none() && rule.get("enum").is_none())
    {
        let examples = rule["examples"].as_array().into_iter().flatten().map(code);
        page += &format!(
            "| {name} | {} | {} |\n",
            words(rule),
            examples.collect::<Vec<_>>().join(", ")
        );
    }
    page
}

fn words(rule: &Value) -> String {
    rule["description"]
        .as_str()
        .unwrap_or_default()
        .replace('|', "\\|")
}

fn code(value: &Value) -> String {
    format!("`{}`", as_toml(value).replace('|', "\\|"))
}

fn section(page: &mut String, schema: &Value, heading: &str, table: &Value) {
    *page += &format!("\n{heading}\n\n");
    page.extend(
        Some(words(table))
            .filter(|words| !words.is_empty())
            .map(|words| words + "\n\n"),
    );
    *page += "| Key | Type | Default | Meaning | Example |\n|---|---|---|---|---|\n";
    let nested = own_keys(table).flat_map(|(key, rule)| {
        let inner = own_keys(rule)
            .map(move |(inner, own)| (format!("{key}.{inner}"), own, &rule["required"]));
        [(key.clone(), rule, &table["required"])]
            .into_iter()
            .chain(inner)
    });
    for (key, rule, required) in nested {
        let is_required = required
            .as_array()
            .is_some_and(|keys| keys.contains(&key.rsplit('.').next().into()));
        let default = rule
            .get("default")
            .map_or(if is_required { "required" } else { "none" }.into(), code);
        *page += &format!(
            "| `{key}` | {} | {default} | {} | {} |\n",
            kind(schema, rule),
            words(rule),
            code(&rule["examples"][0])
        );
    }
}

fn kind(schema: &Value, rule: &Value) -> String {
    let (meant, or) = (meaning(schema, rule), |all: Vec<String>| all.join(" or "));
    match (definition(rule), &meant["type"]) {
        _ if let Some(choices) = meant["enum"].as_array() => {
            choices.iter().map(code).collect::<Vec<_>>().join(", ")
        }
        (Some(name), _) if meant.get("properties").is_some() => {
            format!("[{name}](#{})", name.to_lowercase())
        }
        (Some("Check"), _) => "[GuardStep](#guardstep) or [BoundCheck](#boundcheck)".into(),
        (Some(name), _) => format!("[{name}](#values)"),
        _ if let Some(forms) = rule["anyOf"].as_array() => {
            or(forms.iter().map(|form| kind(schema, form)).collect())
        }
        (_, Value::Array(types)) => or(types
            .iter()
            .filter_map(Value::as_str)
            .map(Into::into)
            .collect()),
        _ if rule.get("const").is_some() => code(&rule["const"]),
        (_, own) if own == "array" => format!("array of {}", kind(schema, &rule["items"])),
        _ if rule["additionalProperties"].is_object() => {
            format!("table of {}", kind(schema, &rule["additionalProperties"]))
        }
        (_, own) => own
            .as_str()
            .map_or("any".into(), |own| own.replace("object", "table")),
    }
}
