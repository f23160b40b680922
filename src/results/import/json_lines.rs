//! Imports plain JSON lines, with one object for each run. Texts are labels that identify the
//! case, and numbers are metrics.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::json_status::{ReportedStatus, is_status_field, reported_status};
use super::name_heuristics::guess_from_name;
use super::row::{CASE_LABEL, ImportedRow, RowRemark, RowStatus};
use crate::results::Metric;
use crate::template::scalar_text;

/// A field that names either the benchmark or the single run. Only its values can tell which.
pub const ID_FIELD: &str = "id";

/// Fields that differ from run to run, and neither identify a case nor measure anything.
const IGNORED_FIELDS: [&str; 8] = [
    "timestamp",
    "date",
    ID_FIELD,
    "run",
    "run_id",
    "repetition",
    "iteration",
    "seed",
];

/// Numeric fields that are settings, and are therefore labels rather than metrics.
pub const SETTING_FIELDS: [&str; 10] = [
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

/// The row of `record`. The fields in `case_keys` are labels, whatever their values are.
pub fn row(record: &Value, case_keys: &[String]) -> Result<ImportedRow> {
    ensure!(record.is_object(), "a row should be an object");
    let mut row = ImportedRow::default();
    add_field(&mut row, "", record, case_keys);

    let mut names = HashSet::new();
    for value in &row.values {
        let name = &value.metric.name;
        ensure!(names.insert(name), "two fields have the name `{name}`");
    }
    Ok(row)
}

/// Adds the field `name` to `row`. Nested objects are flattened, so that `{"a": {"b": 1}}` gives
/// the metric `a.b`. The record itself has the empty name.
fn add_field(row: &mut ImportedRow, name: &str, value: &Value, case_keys: &[String]) {
    let is_case_key = case_keys.iter().any(|key| key == name);
    let is_text_id = name == ID_FIELD && value.is_string();
    if name == CASE_LABEL || SETTING_FIELDS.contains(&name) || is_case_key || is_text_id {
        row.labels.insert(name.into(), label_text(value));
        return;
    }
    let status = reported_status(name, value);
    // No list has every word or code for a failure. As a label, one that the baseline does not have
    // keeps the gates from passing.
    if is_status_field(name) && (value.is_string() || value.is_number() || value.is_null()) {
        let text = match status {
            Some(ReportedStatus::Succeeded) => "ok".into(),
            _ => label_text(value),
        };
        row.labels.insert(name.into(), text);
    }
    if let Some(status) = status {
        record_status(row, status, name, value);
        // A number such as an exit code is a metric as well.
        if !value.is_number() {
            return;
        }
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

/// `4.0` and `4` are the same setting.
fn label_text(value: &Value) -> String {
    match value.as_f64() {
        Some(number) if value.is_f64() => number.to_string(),
        _ => scalar_text(value),
    }
}

/// The first field that reports a failure decides the status, whatever the others say.
fn record_status(row: &mut ImportedRow, status: ReportedStatus, name: &str, value: &Value) {
    if row.has_failed() {
        return;
    }
    let remark = || RowRemark::Field {
        name: name.into(),
        value: value.to_string(),
    };
    match status {
        ReportedStatus::Succeeded => {}
        ReportedStatus::Failed => row.status = RowStatus::Failed(remark()),
        ReportedStatus::Skipped => row.status = RowStatus::Skipped(remark()),
    }
}

/// Whether `text` is a date with a time of day. A date alone may name a model or a data set.
pub fn is_timestamp(text: &str) -> bool {
    let has_date =
        || text.parse::<jiff::Timestamp>().is_ok() || text.parse::<jiff::civil::DateTime>().is_ok();
    text.contains([':', 'T']) && has_date()
}

/// Fails if a field is a number in some rows and a text, such as `"n/a"`, in another. The text
/// would be a label, so its row would become a case of its own and drop out of the comparison.
pub fn refuse_text_among_numbers(rows: &[ImportedRow]) -> Result<()> {
    let metric_names: HashSet<&String> = rows
        .iter()
        .flat_map(|row| &row.values)
        .map(|value| &value.metric.name)
        .collect();
    for (row, number) in rows.iter().zip(1..).filter(|(row, _)| row.is_measured()) {
        for (name, text) in &row.labels {
            ensure!(
                !metric_names.contains(name) || is_status_field(name),
                "row {number}: `{name}` is the text `{text}`, and a number in other rows; null is for a missing number"
            );
        }
    }
    Ok(())
}
