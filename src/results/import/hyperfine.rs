//! Imports the output of `hyperfine --export-json`. Version 1 of that format lists `times`, and
//! version 2 lists `measurements`.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::json_fields::{array, fields, number};
use super::row::{ImportedRow, ImportedValue, MissingValue, RowRemark, RowStatus};
use crate::results::Metric;
use crate::template::scalar_text;
use crate::units::{Unit, WrittenUnit};

const PEAK_MEMORY: &str = "rss.max";

/// One row for each run of each command in `file`.
pub fn rows(file: &Value) -> Result<Vec<ImportedRow>> {
    let results = array(file, "results")?;
    let mut rows = Vec::new();
    for index in 0..results.len() {
        let command_rows = command_rows(results, index);
        rows.extend(command_rows.with_context(|| format!("result {}", index + 1))?);
    }
    Ok(rows)
}

fn command_rows(results: &[Value], index: usize) -> Result<Vec<ImportedRow>> {
    let result = &results[index];
    let name = distinct_name(results, index).context("`command` is missing")?;
    let rows = match result.get("measurements") {
        None => version_1_rows(result, &name)?,
        Some(_) => version_2_rows(result, &name)?,
    };
    ensure!(!rows.is_empty(), "`{name}` has no runs");
    Ok(rows)
}

/// Two results with the same command are different benchmarks, for example with a cold and a warm
/// cache. Their parameters tell them apart, or else their order.
fn distinct_name(results: &[Value], index: usize) -> Option<String> {
    let result = &results[index];
    let mut name = command_name(result)?.to_owned();
    let is_namesake = |other: &&Value| command_name(other) == command_name(result);
    if results.iter().filter(is_namesake).count() == 1 {
        return Some(name);
    }
    for (parameter, value) in fields(&result["parameters"]) {
        // Version 2 wraps each value in an object.
        let value = scalar_text(value.get("value").unwrap_or(value));
        name += &format!(" {parameter}={value}");
    }
    let earlier = results[..index].iter().filter(is_namesake);
    let twins = earlier.filter(|other| other["parameters"] == result["parameters"]);
    match twins.count() {
        0 => Some(name),
        count => Some(format!("{name} #{}", count + 1)),
    }
}

fn command_name(result: &Value) -> Option<&str> {
    result["name"].as_str().or(result["command"].as_str())
}

/// Version 1 has parallel arrays, with an item for each run.
fn version_1_rows(result: &Value, name: &str) -> Result<Vec<ImportedRow>> {
    let times = array(result, "times")?;
    if let Some(exit_codes) = result["exit_codes"].as_array() {
        ensure!(
            exit_codes.len() == times.len(),
            "`times` and `exit_codes` differ in length"
        );
    }
    let mut rows = Vec::new();
    for (index, time) in times.iter().enumerate() {
        let wall_time = metric("wall_time", Unit::seconds());
        let mut values = vec![ImportedValue::new(wall_time, number(time, "times")?)];
        // Even the first command's figure covers `--setup`, `--prepare` and the warm-up runs.
        if result["memory_usage_byte"].is_array() {
            let peak = metric(PEAK_MEMORY, Unit::bytes());
            values.push(ImportedValue::absent(peak, MissingValue::CumulativePeak));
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
        "memory_peak_resident" => PEAK_MEMORY,
        other => other,
    };
    ensure!(
        !key.starts_with("time_") || unit.base == Unit::seconds(),
        "the unit of `{key}` is {}, which is not a time",
        quantity["unit"]
    );
    let amount = unit.to_base(number(&quantity["value"], key)?);
    let metric = metric(metric_name, unit.base);
    if metric_name == PEAK_MEMORY && amount == 0.0 {
        return Ok(ImportedValue::absent(metric, MissingValue::ZeroPeak));
    }
    Ok(ImportedValue::new(metric, amount))
}

fn metric(name: &str, unit: Unit) -> Metric {
    Metric::new(name, unit, "hyperfine")
}

/// The row of one run, which has failed if its exit code is recorded as anything but 0.
fn row(name: &str, values: Vec<ImportedValue>, exit_code: Option<&Value>) -> ImportedRow {
    let status = match exit_code.map(Value::as_f64) {
        None | Some(Some(0.0)) => RowStatus::Measured,
        Some(Some(code)) => RowStatus::Failed(RowRemark::ExitCode(code)),
        Some(None) => RowStatus::Failed(RowRemark::NoExitCode),
    };
    ImportedRow {
        values,
        status,
        ..ImportedRow::named(name)
    }
}
