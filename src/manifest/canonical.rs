//! A manifest in one spelling, so that two can be compared: `"120s"` is `"2m"`, and a default is as if left out.

use serde_json::Value;

use super::node::{At, Node};
use super::schema::SCHEMA;
use super::texts;
use crate::platform::Signal;
use crate::template::names_in;
use crate::units::Quantity;

/// What decides how a figure is measured, and so whether two results can be compared.
const METHOD: [&str; 6] =
    ["/protocol/warmup", "/protocol/steady", "/protocol/interval", "/setup", "/phases", "/placement"];

fn spelled(kind: &str, value: &Value) -> Option<Value> {
    match kind {
        "Duration" | "DurationTemplate" | "Quantity" | "Size" => {
            let Quantity { value, unit } = crate::template::scalar_text(value).parse().ok()?;
            Some(format!("{value} {unit}").trim_end().into())
        }
        "Signal" => Some(value.as_str()?.parse::<Signal>().ok()?.to_string().into()),
        "Template" | "CountTemplate" => Some(crate::template::scalar_text(value).into()),
        _ => None,
    }
}

pub fn canonical(root: &Node) -> Value {
    let (mut json, mut defaults) = (root.to_json(), Vec::new());
    let mut kinds: Vec<(At, &str)> = Vec::new();
    texts::walk(&SCHEMA, root, &At::default(), &mut |rule, _, at| {
        kinds.extend(texts::definition(rule).map(|kind| (at.clone(), kind)));
        defaults.extend(rule.get("default").map(|default| (at.clone(), default)));
    });
    for (at, kind) in &kinds {
        if let Some(value) = json.pointer_mut(&at.pointer()) {
            *value = spelled(kind, value).unwrap_or(value.take());
        }
    }
    for (at, default) in defaults {
        let default = kinds
            .iter()
            .filter(|(own, _)| *own == at)
            .find_map(|(_, kind)| spelled(kind, default))
            .unwrap_or(default.clone());
        let Some((key, parent)) = at.0.split_last().filter(|_| json.pointer(&at.pointer()) == Some(&default))
        else {
            continue;
        };
        json.pointer_mut(&At(parent.to_vec()).pointer())
            .and_then(Value::as_object_mut)
            .map(|table| table.shift_remove(key));
    }
    json
}

fn variables_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if text.contains("vars") => names_in(text),
        Value::Array(items) => items.iter().flat_map(variables_in).collect(),
        Value::Object(entries) => entries.values().flat_map(variables_in).collect(),
        _ => Vec::new(),
    }
}

/// The parts of the method in which two canonical manifests differ, the variables that those parts use included.
pub fn method_differences(old: &Value, new: &Value) -> Vec<String> {
    let used = METHOD.iter().filter_map(|part| new.pointer(part)).flat_map(variables_in);
    let used =
        used.filter(|name| name.starts_with("vars.")).map(|name| format!("/{}", name.replace('.', "/")));
    let mut parts: Vec<String> = METHOD.map(String::from).into_iter().chain(used).collect();
    let same = |a: &Value, b: &Value| {
        a == b || spelled("Quantity", a).is_some_and(|a| Some(a) == spelled("Quantity", b))
    };
    parts.retain(|part| {
        !same(old.pointer(part).unwrap_or(&Value::Null), new.pointer(part).unwrap_or(&Value::Null))
    });
    parts.sort();
    parts.dedup();
    parts.iter().map(|part| part[1..].replace('/', ".")).collect()
}

/// The same, for two resolved manifests.
pub fn method_changes(old: &str, new: &str) -> Vec<String> {
    let read = |text| Node::parse(text, 0).map(|root| canonical(&root)).unwrap_or_default();
    if old == new { Vec::new() } else { method_differences(&read(old), &read(new)) }
}
