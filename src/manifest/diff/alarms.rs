//! Which changes make a scenario prove less, or run something else.

use serde_json::Value;

use super::Change;
use crate::manifest::canonical::variables_in;
use crate::template::scalar_text;
use crate::units::Quantity;

impl Change {
    /// Whether the number went down. `None` if either is missing, or they cannot be compared.
    fn fell(&self) -> Option<bool> {
        let [old, new] = [&self.old, &self.new]
            .map(|value| scalar_text(value.as_ref()?).parse::<Quantity>().ok());
        let (old, new) = old
            .zip(new)
            .filter(|(old, new)| old.unit == new.unit || old.value == 0.0 || new.value == 0.0)?;
        Some(new.value < old.value)
    }

    /// Whether a limit lets more through. One that cannot be compared with the old one may.
    fn loosens(&self, key: &str) -> bool {
        self.old.is_some() && self.fell() != Some(key != "min")
    }
}

pub(super) fn of(change: &Change, old: &Value, new: &Value) -> Option<&'static str> {
    let keys: Vec<&str> = change.at.0.iter().map(String::as_str).collect();
    let (gone, added, fell) = (change.new.is_none(), change.old.is_none(), change.fell());
    let runs_something = |value: &Option<Value>| {
        value
            .iter()
            .any(|value| !values_of(value, &["command"]).is_empty())
    };
    Some(match keys[..] {
        ["gates", _] if gone => "Gate removed",
        ["gates", _, key @ ("max_regression" | "max" | "min")] if change.loosens(key) => {
            "Gate loosened"
        }
        ["gates", _, "metric" | "case", ..] => "Gate judges something else",
        ["guards", _] if gone => "Guard dropped",
        ["checks", _] if gone => "Check dropped",
        ["checks", _, key @ ("max" | "min")] => {
            return change.loosens(key).then_some("Check loosened");
        }
        ["protocol", "repetitions"] if fell == Some(true) => "Fewer runs",
        ["protocol", "max_repetitions"] if gone || fell == Some(true) => "Fewer runs",
        ["protocol", "allowed_failures"] if fell == Some(false) => "More failures allowed",
        ["protocol", "control"] if change.old == Some(true.into()) => "Control dropped",
        ["protocol", "steady"] | ["phases", _, "steady" | "repeat"]
            if gone || fell == Some(true) =>
        {
            "Shorter window"
        }
        ["protocol", "warmup"] | ["phases", _, "warmup"] if fell == Some(true) => "Shorter warm-up",
        ["phases", _] if gone => "Phase dropped",
        ["matrix", _] if lost_an_item(change) => "Case dropped",
        ["matrix", name] if added => {
            return of_variable(name, Some(true), [old, new])
                .filter(|_| old["vars"].get(name).is_some());
        }
        ["suite", "profile"] => "Suite changed",
        ["collectors", _]
            if old.get("collectors").is_none()
                && change
                    .new
                    .as_ref()
                    .is_some_and(|new| new["kind"] != "process") =>
        {
            "The process collector is no longer implied"
        }
        ["secrets"] if lost_an_item(change) => "Secret no longer hidden",
        ["artifacts", _] if gone => "Arm removed",
        ["baseline" | "history"] => "Another baseline",
        ["artifacts" | "inputs", _, "sha256"] if !added => "Pin changed",
        ["artifacts" | "inputs", _, "path"] => "Another file",
        ["disruptive"] if gone => "No longer asks before it disturbs",
        ["suite", "minimums", _] if fell == Some(true) || change.old == Some(true.into()) => {
            "Minimum lowered"
        }
        ["suite", "scenarios", ..] if !added || keys.len() > 3 => "Suite changed",
        ["vars", name, ..] | ["artifacts", _, "vars", name, ..] => {
            return of_variable(name, fell, [old, new]);
        }
        _ if keys
            .iter()
            .any(|key| matches!(*key, "command" | "env" | "cwd" | "url")) =>
        {
            "Command changed"
        }
        _ if runs_something(&change.old) || runs_something(&change.new) => "Command changed",
        ["guards", _, ..] if !added || keys.len() > 2 => "Guard changed",
        ["checks", _, ..] if !added || keys.len() > 2 => "Check changed",
        ["collectors" | "derived", _, ..] if !added || keys.len() > 2 => {
            "A metric means something else"
        }
        ["phases" | "setup" | "prepare", _, ..]
            if fell != Some(false) && (!added || keys.len() > 2) =>
        {
            "Steps changed"
        }
        ["teardown", ..] if !added => "Teardown changed",
        ["launch", "ready", ..] | ["files", ..] | ["services", ..] | ["attach", ..] => {
            "Set-up changed"
        }
        ["preflight" | "placement", ..] if !added => "Conditions on the host changed",
        _ => return None,
    })
}

fn lost_an_item(Change { old, new, .. }: &Change) -> bool {
    let kept = |item| {
        new.as_ref()
            .and_then(Value::as_array)
            .is_some_and(|items| items.contains(item))
    };
    !old.iter().filter_map(Value::as_array).flatten().all(kept)
}

/// A variable matters as what it is put into does.
fn of_variable(name: &str, fell: Option<bool>, manifests: [&Value; 2]) -> Option<&'static str> {
    let feeds = |keys: &[&str]| {
        let mut used = manifests
            .iter()
            .flat_map(|manifest| values_of(manifest, keys))
            .flat_map(variables_in);
        used.any(|used| used == "vars" || used.split('.').nth(1) == Some(name))
    };
    match () {
        () if fell == Some(true) && feeds(&["steady", "repeat"]) => Some("Shorter window"),
        () if fell == Some(true) && feeds(&["warmup"]) => Some("Shorter warm-up"),
        () if feeds(&["command", "env", "cwd", "url", "path", "content"]) => {
            Some("Command changed")
        }
        () if feeds(&["guards", "checks"]) => Some("Guard or check changed"),
        () => None,
    }
}

/// The values that have one of `keys`, at any depth.
fn values_of<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    match value {
        Value::Array(items) => items
            .iter()
            .flat_map(|item| values_of(item, keys))
            .collect(),
        Value::Object(entries) => {
            let own = |(key, value): (&String, &'a Value)| {
                if keys.contains(&key.as_str()) {
                    vec![value]
                } else {
                    values_of(value, keys)
                }
            };
            entries.iter().flat_map(own).collect()
        }
        _ => Vec::new(),
    }
}
