//! Imports the output of `hyperfine --export-json`. Version 1 of that format lists `times`, and
//! version 2 lists `measurements`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::json_fields::{array, fields, number};
use super::row::{ImportedRow, ImportedValue};
use crate::results::Metric;
use crate::units::{Unit, WrittenUnit};

/// One row for each run of each command in `file`.
pub fn rows(file: &Value) -> Result<Vec<ImportedRow>> {
    let mut rows = Vec::new();
    for (result, number) in array(file, "results")?.iter().zip(1..) {
        rows.extend(command_rows(result).with_context(|| format!("result {number}"))?);
    }
    Ok(rows)
}

fn command_rows(result: &Value) -> Result<Vec<ImportedRow>> {
    let name = result["name"]
        .as_str()
        .or(result["command"].as_str())
        .context("`command` is missing")?;
    match result.get("measurements") {
        None => version_1_rows(result, name),
        Some(_) => version_2_rows(result, name),
    }
}

/// Version 1 has parallel arrays, with an item for each run.
fn version_1_rows(result: &Value, name: &str) -> Result<Vec<ImportedRow>> {
    let mut rows = Vec::new();
    for (index, time) in array(result, "times")?.iter().enumerate() {
        let mut values = vec![value("wall_time", Unit::seconds(), number(time, "times")?)];
        if let Some(bytes) = result["memory_usage_byte"][index].as_f64() {
            values.push(value("rss.max", Unit::bytes(), bytes));
        }
        rows.push(row(name, values, result["exit_codes"].get(index)));
    }
    Ok(rows)
}

/// Version 2 has an object for each run, in which each quantity has a value and a unit.
fn version_2_rows(result: &Value, name: &str) -> Result<Vec<ImportedRow>> {
    let mut rows = Vec::new();
    for run in array(result, "measurements")? {
        let values = fields(run)
            .filter(|(_, quantity)| quantity.is_object())
            .map(|(key, quantity)| version_2_value(key, quantity))
            .collect::<Result<_>>()?;
        rows.push(row(name, values, run.get("exit_code")));
    }
    Ok(rows)
}

fn version_2_value(key: &str, quantity: &Value) -> Result<ImportedValue> {
    let unit = quantity["unit"]
        .as_str()
        .and_then(|unit| unit.parse().ok())
        .unwrap_or(WrittenUnit::from(Unit::default()));
    let metric_name = match key {
        "time_wall_clock" => "wall_time",
        "time_cpu" => "cpu_time",
        "memory_peak_resident" => "rss.max",
        other => other,
    };
    let amount = unit.to_base(number(&quantity["value"], key)?);
    Ok(value(metric_name, unit.base, amount))
}

fn value(metric_name: &str, unit: Unit, amount: f64) -> ImportedValue {
    ImportedValue::new(Metric::new(metric_name, unit, "hyperfine"), amount)
}

/// The row of one run, which has failed if its exit code is recorded as anything but 0.
fn row(name: &str, values: Vec<ImportedValue>, exit_code: Option<&Value>) -> ImportedRow {
    let failure = exit_code
        .filter(|code| code.as_f64() != Some(0.0))
        .map(|code| format!("its exit code was {code}"));
    ImportedRow {
        values,
        failure,
        ..ImportedRow::named(name)
    }
}
