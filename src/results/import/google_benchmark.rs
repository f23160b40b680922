//! Imports Google Benchmark's JSON, which has a record for each repetition, mixed with aggregate
//! records such as the mean. The aggregates are ignored.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::json_fields::{array, fields};
use super::name_heuristics::guess_from_name;
use super::row::{ImportedRow, ImportedValue};
use crate::results::Metric;
use crate::template::scalar_text;
use crate::units::{Unit, WrittenUnit};

const SOURCE: &str = "Google Benchmark";

/// Numeric fields that describe how a benchmark was run, and are not measurements.
const BOOKKEEPING_FIELDS: [&str; 6] = [
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
];

/// One row for each repetition in `file`.
pub fn rows(file: &Value) -> Result<Vec<ImportedRow>> {
    let records = array(file, "benchmarks")?;
    let mut rows = Vec::new();
    for (record, number) in records.iter().zip(1..) {
        if record["run_type"] != "aggregate" {
            rows.push(row(file, record).with_context(|| format!("benchmark {number}"))?);
        }
    }
    ensure!(
        !rows.is_empty() || records.is_empty(),
        "it has aggregates only; leave out --benchmark_report_aggregates_only"
    );
    Ok(rows)
}

fn row(file: &Value, record: &Value) -> Result<ImportedRow> {
    let mut row = ImportedRow::named(record["name"].as_str().context("`name` is missing")?);
    if let Some(host) = file["context"].get("host_name") {
        row.labels.insert("host_name".into(), scalar_text(host));
    }
    if record["error_occurred"] == true {
        let message = record["error_message"].as_str();
        row.failure = Some(message.unwrap_or("the benchmark reported an error").into());
    } else if record["skipped"] != true {
        row.values = values(record)?;
    }
    Ok(row)
}

/// The two times of a repetition, and its user-defined counters.
fn values(record: &Value) -> Result<Vec<ImportedValue>> {
    let time_unit: WrittenUnit = record["time_unit"]
        .as_str()
        .context("`time_unit` is missing")?
        .parse()
        .map_err(|error| anyhow!("{error}"))?;
    let mut values = Vec::new();
    for (key, value) in fields(record) {
        let Some(value) = value.as_f64() else {
            continue;
        };
        if matches!(key.as_str(), "real_time" | "cpu_time") {
            let metric = Metric::new(key, Unit::seconds(), SOURCE);
            values.push(ImportedValue::new(metric, time_unit.to_base(value)));
        } else if !BOOKKEEPING_FIELDS.contains(&key.as_str()) {
            values.push(guess_from_name(key, value, SOURCE));
        }
    }
    Ok(values)
}
