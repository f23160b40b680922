//! Imports the JSON of pytest-benchmark, from `--benchmark-json` or `--benchmark-save`. A report is
//! one launch, so it gives one row for each benchmark.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use serde_json::Value;

use super::distinct_names::DistinctNames;
use super::json_fields::{array, number_or_nan, text};
use super::limited_rows::LimitedRows;
use super::row::{ImportedRow, ImportedValue, RowRemark, RowStatus};
use crate::results::Metric;
use crate::units::Unit;

/// Each metric, with the field of `stats` that holds it in seconds.
const STATISTICS: [(&str, &str); 3] = [
    ("time", "mean"),
    ("time.median", "median"),
    ("time.min", "min"),
];

const DEFAULT_TIMER: &str = "perf_counter";

static ROUND_TIMES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""data": ?\[[-+.,0-9eE \t\r\n]*\]"#).ok());

/// Empties the lists of each round's time, if `text` is pytest-benchmark's. They are not needed, and
/// a few fast benchmarks have more rounds than a document may have values. Line numbers are kept.
pub fn without_round_times(text: &str) -> Cow<'_, str> {
    match ROUND_TIMES.as_ref() {
        Some(pattern) if text.contains(r#""machine_info""#) => {
            pattern.replace_all(text, |list: &Captures| {
                let line_breaks = "\n".repeat(list[0].matches('\n').count());
                format!(r#""data": [{line_breaks}]"#)
            })
        }
        _ => Cow::Borrowed(text),
    }
}

pub fn add_rows(report: &Value, rows: &mut LimitedRows) -> Result<()> {
    let machine = &report["machine_info"];
    let mut names = DistinctNames::default();
    for (benchmark, number) in array(report, "benchmarks")?.iter().zip(1..) {
        let mut row = row(benchmark, &mut names).with_context(|| format!("benchmark {number}"))?;
        row.add_label("host_name", &machine["node"]);
        row.add_label("cpu", &machine["cpu"]["brand_raw"]);
        row.add_label("python", &machine["python_version"]);
        rows.add(row)?;
    }
    Ok(())
}

fn row(benchmark: &Value, names: &mut DistinctNames) -> Result<ImportedRow> {
    // The full name has the file and the parameters, as in `test_sort.py::test_sort[1000]`.
    let mut name = text(benchmark, "fullname")?.to_owned();
    // Another timer, such as `process_time`, measures another quantity.
    if let Some(timer) = benchmark["options"]["timer"].as_str()
        && timer != DEFAULT_TIMER
    {
        name += &format!(" timer={timer}");
    }
    let mut row = ImportedRow::named(&names.next(&name));
    let stats = &benchmark["stats"];
    ensure!(stats.is_object(), "`stats` is missing");
    for (name, field) in STATISTICS {
        let seconds = number_or_nan(&stats[field], field)?;
        if !seconds.is_finite() {
            row.status = RowStatus::Failed(RowRemark::NotFinite(field));
            return Ok(row);
        }
        let source = format!("pytest-benchmark, the {field} of a launch's rounds");
        let mut metric = Metric::new(name, Unit::seconds(), source);
        metric.detail = name != "time";
        row.values
            .push(ImportedValue::iteration_time(metric, seconds));
    }
    Ok(row)
}
