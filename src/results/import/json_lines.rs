//! Imports plain JSON lines, with one object for each run. Texts are labels that identify the
//! case, and numbers are metrics.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::name_heuristics::guess_from_name;
use super::row::{CASE_LABEL, ImportedRow};
use crate::results::Metric;
use crate::template::scalar_text;

/// Fields that differ from run to run, and neither identify a case nor measure anything.
const IGNORED_FIELDS: [&str; 8] = [
    "timestamp",
    "date",
    "id",
    "run",
    "run_id",
    "repetition",
    "iteration",
    "seed",
];

/// Numeric fields that are settings, and are therefore labels rather than metrics.
const SETTING_FIELDS: [&str; 10] = [
    "threads",
    "n_threads",
    "workers",
    "concurrency",
    "batch",
    "batch_size",
    "n_batch",
    "n_ctx",
    "n_prompt",
    "n_gen",
];

/// The single row of `record`. The fields in `case_keys` are labels even if they are numbers.
pub fn rows(record: &Value, case_keys: &[String]) -> Result<Vec<ImportedRow>> {
    ensure!(record.is_object(), "a row should be an object");
    let mut row = ImportedRow::default();
    add_field(&mut row, "", record, case_keys);
    Ok(vec![row])
}

/// Adds the field `name` to `row`. Nested objects are flattened, so that `{"a": {"b": 1}}` gives
/// the metric `a.b`. The record itself has the empty name.
fn add_field(row: &mut ImportedRow, name: &str, value: &Value, case_keys: &[String]) {
    if let Some(status) = reported_status(name, value) {
        if status == ReportedStatus::Failed && row.failure.is_none() {
            row.failure = Some(format!("`{name}` is {value}"));
        }
        return;
    }
    let is_case_key = case_keys.iter().any(|key| key == name);
    if name == CASE_LABEL || SETTING_FIELDS.contains(&name) || is_case_key {
        row.labels.insert(name.into(), scalar_text(value));
        return;
    }
    if IGNORED_FIELDS.contains(&name) {
        return;
    }
    match value {
        Value::Object(fields) => {
            let prefix = (!name.is_empty()).then_some(name);
            for (key, value) in fields {
                add_field(row, &Metric::full_name(prefix, key), value, case_keys);
            }
        }
        Value::Number(number) => {
            if let Some(number) = number.as_f64() {
                row.values.push(guess_from_name(name, number, "JSON lines"));
            }
        }
        Value::String(text) if is_timestamp(text) => {}
        Value::String(_) | Value::Bool(_) => {
            row.labels.insert(name.into(), scalar_text(value));
        }
        Value::Null | Value::Array(_) => {}
    }
}

/// What a field such as `"ok": false` says about its run.
#[derive(PartialEq)]
enum ReportedStatus {
    Succeeded,
    Failed,
}

/// `None` if the field is not a status. A numeric `error` is a metric, such as an error rate.
fn reported_status(name: &str, value: &Value) -> Option<ReportedStatus> {
    match (name, value) {
        ("error", Value::Number(_)) => None,
        ("error", Value::Null | Value::Bool(false)) => Some(ReportedStatus::Succeeded),
        ("error", Value::String(text)) if text.is_empty() => Some(ReportedStatus::Succeeded),
        ("error", _) => Some(ReportedStatus::Failed),
        ("ok" | "success", Value::Bool(true)) => Some(ReportedStatus::Succeeded),
        ("ok" | "success", Value::Bool(false)) => Some(ReportedStatus::Failed),
        _ => None,
    }
}

fn is_timestamp(text: &str) -> bool {
    text.parse::<jiff::Timestamp>().is_ok() || text.parse::<jiff::civil::DateTime>().is_ok()
}
