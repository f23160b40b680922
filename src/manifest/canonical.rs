//! A manifest in one spelling, so that two can be compared: `"120s"` is `"2m"`, and a default is as if left out.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::node::{KeyPath, Node};
use super::schema::SCHEMA;
use super::texts;
use crate::platform::Signal;
use crate::template::{referenced_names, scalar_text};
use crate::units::Quantity;

/// What decides how a figure is measured, and so whether two results can be compared.
const METHOD: [&str; 6] = [
    "/protocol/warmup",
    "/protocol/steady",
    "/protocol/interval",
    "/setup",
    "/phases",
    "/placement",
];

fn spelled(kind: &str, value: &Value) -> Option<Value> {
    match kind {
        "Duration" | "DurationTemplate" | "Quantity" | "Size" => {
            let Quantity { value, unit } = scalar_text(value).parse().ok()?;
            Some(format!("{value} {unit}").trim_end().into())
        }
        "Signal" => Some(value.as_str()?.parse::<Signal>().ok()?.to_string().into()),
        "Template" | "CountTemplate" => {
            static BRACES: LazyLock<Option<Regex>> =
                LazyLock::new(|| Regex::new(r"\{\{\s*([\w.]+)\s*\}\}").ok());
            Some(
                BRACES
                    .as_ref()?
                    .replace_all(&scalar_text(value), "{{ $1 }}")
                    .into(),
            )
        }
        "Path" => Some(value.as_str()?.trim_start_matches("./").into()),
        _ => None,
    }
}

#[derive(Default)]
pub struct Canonical {
    pub json: Value,
    /// Those of the keys that the manifest gives, by JSON pointer.
    pub defaults: HashMap<String, Value>,
}

pub fn canonical(root: &Node) -> Canonical {
    let (mut json, mut found) = (root.to_json(), Vec::new());
    let mut kinds: HashMap<String, &str> = HashMap::new();
    texts::walk(&SCHEMA, root, &KeyPath::default(), &mut |rule, _, at| {
        kinds.extend(texts::definition(rule).map(|kind| (at.pointer(), kind)));
        found.extend(rule.get("default").map(|default| (at.clone(), default)));
    });
    for (pointer, kind) in &kinds {
        if let Some(value) = json.pointer_mut(pointer) {
            *value = spelled(kind, value).unwrap_or(value.take());
        }
    }
    let mut defaults = HashMap::new();
    for (mut at, default) in found {
        let pointer = at.pointer();
        let default = kinds
            .get(&pointer)
            .and_then(|kind| spelled(kind, default))
            .unwrap_or(default.clone());
        if let Some(key) =
            at.0.pop()
                .filter(|_| json.pointer(&pointer) == Some(&default))
        {
            json.pointer_mut(&at.pointer())
                .and_then(Value::as_object_mut)
                .map(|table| table.shift_remove(&key));
        }
        defaults.insert(pointer, default);
    }
    Canonical { json, defaults }
}

/// Also where the schema does not say that they are quantities, as among `vars`.
pub fn same(a: &Value, b: &Value) -> bool {
    let with_unit = |value: &Value| {
        value
            .as_str()?
            .parse::<Quantity>()
            .ok()
            .filter(|found| found.unit.has_prefixes())
    };
    a == b || with_unit(a).is_some_and(|a| Some(a) == with_unit(b))
}

pub fn variables_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if text.contains("vars") => referenced_names(text),
        Value::Array(items) => items.iter().flat_map(variables_in).collect(),
        Value::Object(entries) => entries.values().flat_map(variables_in).collect(),
        _ => Vec::new(),
    }
}

/// The parts of the method in which two canonical manifests differ, the variables that those parts use included.
pub fn method_differences(old: &Value, new: &Value) -> Vec<String> {
    let used = METHOD
        .iter()
        .filter_map(|part| new.pointer(part))
        .flat_map(variables_in);
    let used = used
        .filter(|name| name.starts_with("vars."))
        .map(|name| format!("/{}", name.replace('.', "/")));
    let mut parts: Vec<String> = METHOD.map(String::from).into_iter().chain(used).collect();
    parts.retain(|part| {
        !same(
            old.pointer(part).unwrap_or(&Value::Null),
            new.pointer(part).unwrap_or(&Value::Null),
        )
    });
    for section in ["collectors", "derived"] {
        parts.extend(
            redefined(&old[section], &new[section])
                .iter()
                .map(|name| format!("/{section}/{name}")),
        );
    }
    parts.sort();
    parts.dedup();
    parts
        .iter()
        .map(|part| part[1..].replace('/', "."))
        .collect()
}

/// The names in both tables that stand for something else now. A group or a metric more or less changes no other.
fn redefined<'a>(old: &'a Value, new: &'a Value) -> Vec<&'a String> {
    let changed = |before: &Value, now: &Value| {
        let mut keys = [before, now]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|table| table.keys());
        keys.any(|key| match key.as_str() {
            "groups" | "metrics" => !redefined(&before[key], &now[key]).is_empty(),
            _ => before[key] != now[key],
        })
    };
    let both = new
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, now)| Some((name, old.get(name)?, now)));
    both.filter(move |(_, before, now)| changed(before, now))
        .map(|(name, ..)| name)
        .collect()
}

fn read(resolved: &str) -> Value {
    Node::parse(resolved, 0)
        .map(|root| canonical(&root).json)
        .unwrap_or_default()
}

/// [`method_differences`] of two resolved manifests.
pub fn method_changes(old: &str, new: &str) -> Vec<String> {
    if old == new {
        Vec::new()
    } else {
        method_differences(&read(old), &read(new))
    }
}

/// The sections that say what is run, and in which two resolved manifests differ.
pub fn launch_changes(old: &str, new: &str) -> Vec<&'static str> {
    let (old, new) = (read(old), read(new));
    ["launch", "files", "services", "prepare", "vars"]
        .into_iter()
        .filter(|section| old[section] != new[section])
        .collect()
}
