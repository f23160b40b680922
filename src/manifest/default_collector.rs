//! The `process` collector that a scenario with an app gets beside the collectors that it names.
//!
//! It is written into the manifest when that is loaded. So stored results say whether they had one,
//! and those that had none are read and resumed as they were measured.

use serde_json::Value;

use crate::collect::{AppCgroup, Collector, MetricContext};

/// The TOML that adds it.
pub const DEFAULT_COLLECTOR: &str = "collectors.process.kind = 'process'";

/// Whether a manifest is given the default collector.
#[derive(PartialEq)]
pub enum DefaultCollector {
    /// The manifest has no app, or a `process` collector of its own, or no collectors at all. In the
    /// last case, `Scenario::with_implied_defaults` adds it.
    NotNeeded,
    Added,
    /// The manifest gives this name to something else, and the collector or its metrics need it.
    NameTaken(String),
}

impl DefaultCollector {
    /// `manifest` need not be valid.
    pub fn of(manifest: &Value) -> Self {
        let has_app = manifest.get("launch").or(manifest.get("attach")).is_some();
        let Some(collectors) = manifest["collectors"].as_object() else {
            return Self::NotNeeded;
        };
        let has_own = collectors
            .values()
            .any(|collector| collector["kind"] == "process");
        if !has_app || has_own || collectors.is_empty() {
            return Self::NotNeeded;
        }
        let needed = needed_names();
        match chosen_names(manifest)
            .into_iter()
            .find(|name| needed.iter().any(|needed| needed == name))
        {
            Some(name) => Self::NameTaken(name.into()),
            None => Self::Added,
        }
    }
}

/// The collector's name, and the first part of each of its metrics' names.
fn needed_names() -> Vec<String> {
    let mut names = vec!["process".to_owned()];
    for to_exit in [false, true] {
        let context = MetricContext {
            capabilities: None,
            cgroup: AppCgroup::OfRunner,
            to_exit,
        };
        for metric in Collector::default().kind().metrics("process", &context) {
            names.extend(metric.name.split('.').next().map(String::from));
        }
    }
    names
}

/// The names of the manifest's collectors, derived metrics, phases and steps.
fn chosen_names(manifest: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    for section in ["collectors", "derived"] {
        if let Some(entries) = manifest[section].as_object() {
            names.extend(entries.keys().map(String::as_str));
        }
    }
    for section in [
        "services", "prepare", "launch", "setup", "phases", "teardown",
    ] {
        add_values_of_name_keys(&manifest[section], &mut names);
    }
    names
}

fn add_values_of_name_keys<'a>(value: &'a Value, names: &mut Vec<&'a str>) {
    match value {
        Value::Array(items) => {
            for item in items {
                add_values_of_name_keys(item, names);
            }
        }
        Value::Object(entries) => {
            names.extend(value["name"].as_str());
            for child in entries.values() {
                add_values_of_name_keys(child, names);
            }
        }
        _ => {}
    }
}
