//! Imports the JSON of `vitest bench`: that of `--outputJson` up to Vitest 4, and that of
//! `--reporter=json` from Vitest 5. A report is one launch, so it gives one row for each benchmark.

use anyhow::{Context, Result};
use serde_json::Value;

use super::distinct_names::DistinctNames;
use super::json_fields::{array, number_or_nan, text};
use super::limited_rows::LimitedRows;
use super::row::{ImportedRow, ImportedValue, RowRemark, RowStatus};
use crate::results::Metric;
use crate::units::Unit;

const MILLISECONDS_PER_SECOND: f64 = 1e3;

/// Each metric, with the field that holds it in milliseconds. Vitest 5 calls the median `p50`.
const STATISTICS: [(&str, &[&str]); 4] = [
    ("time", &["mean"]),
    ("time.median", &["median", "p50"]),
    ("time.min", &["min"]),
    ("time.p99", &["p99"]),
];

/// The name under which a failure outside any file is listed.
const WHOLE_COMMAND: &str = "vitest bench";

pub fn add_rows(report: &Value, rows: &mut LimitedRows) -> Result<()> {
    match report.get("testResults") {
        None => add_version_4_rows(report, rows),
        Some(_) => add_version_5_rows(report, rows),
    }
}

fn add_version_4_rows(report: &Value, rows: &mut LimitedRows) -> Result<()> {
    let mut names = DistinctNames::default();
    for file in array(report, "files")? {
        for group in array(file, "groups")? {
            // This starts with the file's relative path, so it is the same in every checkout.
            let group_name = text(group, "fullName")?;
            for benchmark in array(group, "benchmarks")? {
                let name = names.next(&format!("{group_name} > {}", text(benchmark, "name")?));
                rows.add(row(&name, benchmark)?)?;
            }
        }
    }
    Ok(())
}

/// In version 5, benchmarks are run by tests, which can also fail or be skipped.
fn add_version_5_rows(report: &Value, rows: &mut LimitedRows) -> Result<()> {
    // Files that share a name are numbered in this order, so it has to be the same in each launch.
    let mut files: Vec<&Value> = array(report, "testResults")?.iter().collect();
    files.sort_by_key(|file| file["name"].as_str());

    let mut file_names = DistinctNames::default();
    for file in &files {
        // The path is absolute, and so differs between checkouts.
        let path = text(file, "name")?;
        let file_name = file_names.next(path.rsplit(['/', '\\']).next().unwrap_or(path));
        let tests = array(file, "assertionResults")?;
        let mut names = DistinctNames::default();
        for test in tests {
            add_test_rows(test, &file_name, &mut names, rows)?;
        }
        if has_failed(file) && !tests.iter().any(has_failed) {
            rows.add(failed_row(&file_name, &file["message"]))?;
        }
    }
    if report["success"] == false && !files.into_iter().any(has_failed) {
        rows.add(failed_row(WHOLE_COMMAND, &Value::Null))?;
    }
    Ok(())
}

fn add_test_rows(
    test: &Value,
    file_name: &str,
    names: &mut DistinctNames,
    rows: &mut LimitedRows,
) -> Result<()> {
    let groups = test["benchmarks"].as_array().context(
        "its tests have no `benchmarks`; up to Vitest 4, write the report with `--outputJson`",
    )?;
    for group in groups {
        let group_name = format!("{file_name} > {}", text(group, "name")?);
        for task in array(group, "tasks")? {
            // `bench.from()` shows a result that an earlier launch has stored.
            if task["fromStore"] != true {
                let name = names.next(&format!("{group_name} > {}", text(task, "name")?));
                rows.add(row(&name, &task["latency"])?)?;
            }
        }
    }

    let mut titles = vec![file_name];
    let ancestors = test["ancestorTitles"].as_array().into_iter().flatten();
    titles.extend(ancestors.filter_map(Value::as_str));
    titles.push(text(test, "title")?);
    let name = titles.join(" > ");
    match text(test, "status")? {
        "passed" => {}
        "failed" => rows.add(failed_row(&name, &test["failureMessages"][0]))?,
        status => rows.add(ImportedRow {
            status: RowStatus::Skipped(RowRemark::Message(format!(
                "the test's status is {status}"
            ))),
            ..ImportedRow::named(&name)
        })?,
    }
    Ok(())
}

fn has_failed(file_or_test: &Value) -> bool {
    file_or_test["status"] == "failed"
}

/// Only the first line of `error` is kept, since the others are a stack trace.
fn failed_row(name: &str, error: &Value) -> ImportedRow {
    let first_line = error.as_str().and_then(|error| error.lines().next());
    let message = first_line.unwrap_or("Vitest reports a failure");
    ImportedRow {
        status: RowStatus::Failed(RowRemark::Message(message.into())),
        ..ImportedRow::named(name)
    }
}

fn row(name: &str, statistics: &Value) -> Result<ImportedRow> {
    let mut row = ImportedRow::named(name);
    // Up to version 4, this is the only sign of a benchmark that threw, and Vitest exits with 0.
    if statistics.get("mean").is_none() {
        row.status = RowStatus::Failed(RowRemark::NoResult);
        return Ok(row);
    }
    for (metric_name, fields) in STATISTICS {
        let Some(value) = fields.iter().find_map(|field| statistics.get(field)) else {
            continue;
        };
        let field = fields[0];
        let milliseconds = number_or_nan(value, field).with_context(|| format!("`{name}`"))?;
        if !milliseconds.is_finite() {
            row.status = RowStatus::Failed(RowRemark::NotFinite(field));
            return Ok(row);
        }
        let source = format!("Vitest, the {field} of a launch's iterations");
        let mut metric = Metric::new(metric_name, Unit::seconds(), source);
        metric.detail = metric_name != "time";
        let seconds = milliseconds / MILLISECONDS_PER_SECOND;
        row.values
            .push(ImportedValue::iteration_time(metric, seconds));
    }
    Ok(row)
}
