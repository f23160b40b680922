//! Imports Google Benchmark's JSON, which has a record for each repetition, mixed with aggregate
//! records such as the mean. The aggregates are ignored.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::json_fields::{array, fields, number};
use super::limited_rows::LimitedRows;
use super::name_heuristics::guess_from_name;
use super::row::{ImportedRow, ImportedValue, MissingValue, RowRemark, RowStatus};
use crate::results::Metric;
use crate::template::scalar_text;
use crate::units::{Unit, WrittenUnit};

const SOURCE: &str = "Google Benchmark";

const TIME_FIELDS: [&str; 2] = ["real_time", "cpu_time"];

/// Numeric fields that describe how a benchmark was run, and are not measurements.
const BOOKKEEPING_FIELDS: [&str; 6] = [
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
];

/// Adds a row for each repetition in `file`.
pub fn add_rows(file: &Value, rows: &mut LimitedRows) -> Result<()> {
    let records = array(file, "benchmarks")?;
    let mut has_repetition = false;
    for (record, number) in records.iter().zip(1..) {
        if record["run_type"] != "aggregate" {
            has_repetition = true;
            rows.add(row(file, record).with_context(|| format!("benchmark {number}"))?)?;
        }
    }
    ensure!(
        has_repetition || records.is_empty(),
        "it has aggregates only; leave out --benchmark_report_aggregates_only"
    );
    add_benchmarks_with_only_aggregates(file, records, rows)
}

/// Adds a row without values for each benchmark that reports only aggregates, so that it does not
/// vanish from a gate.
fn add_benchmarks_with_only_aggregates(
    file: &Value,
    records: &[Value],
    rows: &mut LimitedRows,
) -> Result<()> {
    let repetitions = records.iter().filter(|r| r["run_type"] != "aggregate");
    let repeated: HashSet<_> = repetitions.map(|r| r["run_name"].as_str()).collect();
    for record in records {
        if record["aggregate_name"] == "mean"
            && let Some(name) = record["run_name"].as_str()
            && !repeated.contains(&Some(name))
        {
            let mut row = labelled_row(file, name);
            for metric in TIME_FIELDS.map(time_metric) {
                let value = ImportedValue::absent(metric, MissingValue::AggregatesOnly);
                row.values.push(value);
            }
            rows.add(row)?;
        }
    }
    Ok(())
}

fn row(file: &Value, record: &Value) -> Result<ImportedRow> {
    let mut row = labelled_row(file, record["name"].as_str().context("`name` is missing")?);
    row.status = status(record);
    if row.is_measured() {
        row.values = values(record)?;
    }
    Ok(row)
}

fn labelled_row(file: &Value, name: &str) -> ImportedRow {
    let mut row = ImportedRow::named(name);
    if let Some(host) = file["context"].get("host_name") {
        row.labels.insert("host_name".into(), scalar_text(host));
    }
    row
}

fn status(record: &Value) -> RowStatus {
    let remark = |flag: &str, message: &str| match record[message].as_str() {
        Some(message) if !message.is_empty() => RowRemark::Message(message.into()),
        _ => RowRemark::Field {
            name: flag.into(),
            value: true.to_string(),
        },
    };
    if record["error_occurred"] == true {
        return RowStatus::Failed(remark("error_occurred", "error_message"));
    }
    if record["skipped"] == true {
        return RowStatus::Skipped(remark("skipped", "skip_message"));
    }
    // The scanner reads `NaN` and `Infinity` as null.
    let is_null = |field: &&str| record.get(field).is_some_and(Value::is_null);
    match TIME_FIELDS.into_iter().find(is_null) {
        Some(field) => RowStatus::Failed(RowRemark::NotFinite(field)),
        None => RowStatus::Measured,
    }
}

fn time_metric(field: &str) -> Metric {
    Metric::new(field, Unit::seconds(), SOURCE)
}

/// The two times of a repetition, and its user-defined counters.
fn values(record: &Value) -> Result<Vec<ImportedValue>> {
    let time_unit: WrittenUnit = record["time_unit"]
        .as_str()
        .context("`time_unit` is missing")?
        .parse()
        .map_err(|error| anyhow!("{error}"))?;
    ensure!(
        time_unit.base == Unit::seconds(),
        "`time_unit` is {}, which is not a time",
        record["time_unit"]
    );
    let mut values = Vec::new();
    for (key, value) in fields(record) {
        let is_time = TIME_FIELDS.contains(&key.as_str());
        let value = match value {
            Value::Null => f64::NAN,
            _ if value.is_number() || is_time => number(value, key)?,
            _ => continue,
        };
        if is_time {
            values.push(ImportedValue::new(
                time_metric(key),
                time_unit.to_base(value),
            ));
        } else if !BOOKKEEPING_FIELDS.contains(&key.as_str()) {
            values.push(guess_from_name(key, value, SOURCE));
        }
    }
    Ok(values)
}
