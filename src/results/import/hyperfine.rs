//! Imports the output of `hyperfine --export-json`. Version 1 of that format lists `times`, and
//! version 2 lists `measurements`.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::distinct_names::DistinctNames;
use super::json_fields::{array, fields, number};
use super::limited_rows::LimitedRows;
use super::row::{ImportedRow, ImportedValue, MissingValue, RowRemark, RowStatus};
use crate::results::{Case, Metric};
use crate::template::scalar_text;
use crate::units::{Unit, WrittenUnit};

const PEAK_MEMORY: &str = "rss.max";

/// Adds a row for each run of each command in `file`.
pub fn add_rows(file: &Value, rows: &mut LimitedRows) -> Result<()> {
    let results = array(file, "results")?;
    for (index, (result, name)) in results.iter().zip(distinct_names(results)).enumerate() {
        add_command_rows(result, name, rows).with_context(|| format!("result {}", index + 1))?;
    }
    Ok(())
}

fn add_command_rows(result: &Value, name: Option<String>, rows: &mut LimitedRows) -> Result<()> {
    let name = name.context("`command` is missing")?;
    let command = ImportedRow {
        parameters: Some(Rc::new(parameters(result))),
        ..ImportedRow::named(&name)
    };
    match result.get("measurements") {
        None => add_version_1_rows(result, &name, &command, rows),
        Some(_) => add_version_2_rows(result, &name, &command, rows),
    }
}

fn parameters(result: &Value) -> Case {
    let mut parameters = Case::default();
    for (name, value) in fields(&result["parameters"]) {
        // Version 2 wraps each value in an object.
        let text = scalar_text(value.get("value").unwrap_or(value));
        parameters.0.insert(name.clone(), text.into());
    }
    parameters
}

/// Two results with the same command are different benchmarks, for example with a cold and a warm
/// cache. Their parameters tell them apart, or else their order.
fn distinct_names(results: &[Value]) -> Vec<Option<String>> {
    let mut results_by_command: HashMap<&str, usize> = HashMap::new();
    for command in results.iter().filter_map(command_name) {
        *results_by_command.entry(command).or_default() += 1;
    }

    let mut distinct_names = DistinctNames::default();
    let mut names = Vec::new();
    for result in results {
        let Some(command) = command_name(result) else {
            names.push(None);
            continue;
        };
        let mut name = command.to_owned();
        if results_by_command[command] > 1 {
            for (parameter, value) in &parameters(result).0 {
                name += &format!(" {parameter}={}", scalar_text(value));
            }
        }
        names.push(Some(distinct_names.next(&name)));
    }
    names
}

fn command_name(result: &Value) -> Option<&str> {
    result["name"].as_str().or(result["command"].as_str())
}

/// Version 1 has parallel arrays, with an item for each run.
fn add_version_1_rows(
    result: &Value,
    name: &str,
    command: &ImportedRow,
    rows: &mut LimitedRows,
) -> Result<()> {
    let times = array(result, "times")?;
    ensure!(!times.is_empty(), "`{name}` has no runs");
    if let Some(exit_codes) = result["exit_codes"].as_array() {
        ensure!(
            exit_codes.len() == times.len(),
            "`times` and `exit_codes` differ in length"
        );
    }
    for (index, time) in times.iter().enumerate() {
        let wall_time = metric("wall_time", Unit::seconds());
        let mut values = vec![ImportedValue::new(wall_time, number(time, "times")?)];
        // Even the first command's figure covers `--setup`, `--prepare` and the warm-up runs.
        if result["memory_usage_byte"].is_array() {
            let peak = metric(PEAK_MEMORY, Unit::bytes());
            values.push(ImportedValue::absent(peak, MissingValue::CumulativePeak));
        }
        rows.add(row(command, values, result["exit_codes"].get(index)))?;
    }
    Ok(())
}

/// Version 2 has an object for each run, in which each quantity has a value and a unit.
fn add_version_2_rows(
    result: &Value,
    name: &str,
    command: &ImportedRow,
    rows: &mut LimitedRows,
) -> Result<()> {
    let runs = array(result, "measurements")?;
    ensure!(!runs.is_empty(), "`{name}` has no runs");
    for run in runs {
        let values = fields(run)
            .filter(|(_, quantity)| quantity.is_object())
            .map(|(key, quantity)| version_2_value(key, quantity))
            .collect::<Result<_>>()?;
        rows.add(row(command, values, run.get("exit_code")))?;
    }
    Ok(())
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

/// The row of one run of `command`, which has failed if its exit code is recorded as anything but 0.
fn row(
    command: &ImportedRow,
    values: Vec<ImportedValue>,
    exit_code: Option<&Value>,
) -> ImportedRow {
    let status = match exit_code.map(Value::as_f64) {
        None | Some(Some(0.0)) => RowStatus::Measured,
        Some(Some(code)) => RowStatus::Failed(RowRemark::ExitCode(code)),
        Some(None) => RowStatus::Failed(RowRemark::NoExitCode),
    };
    ImportedRow {
        values,
        status,
        ..command.clone()
    }
}
