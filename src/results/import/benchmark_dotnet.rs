//! Imports BenchmarkDotNet's JSON. The full export lists every iteration, and gives a row for each
//! launch. The brief export has only statistics over all launches, and gives one row.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::Value;

use super::distinct_names::DistinctNames;
use super::json_fields::{array, number, number_or_nan, text};
use super::limited_rows::LimitedRows;
use super::row::{ImportedRow, ImportedValue, MissingValue, RowRemark, RowStatus};
use crate::results::Metric;
use crate::units::Unit;

pub const JOB_LABEL: &str = "job";

const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// The id of a job that the user has not named. It can differ each time that the benchmarks run.
static GENERATED_JOB_ID: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^Job-[A-Z]{6}\b").ok());

pub fn add_rows(report: &Value, rows: &mut LimitedRows) -> Result<()> {
    let host = &report["HostEnvironmentInfo"];
    let mut names_by_job: HashMap<String, DistinctNames> = HashMap::new();
    for (benchmark, number) in array(report, "Benchmarks")?.iter().zip(1..) {
        let location = || format!("benchmark {number}");
        // The full name has the parameters, as in `Codec.Parse(Size: 100)`.
        let name = text(benchmark, "FullName").with_context(location)?;
        let job = job(benchmark);
        let names = names_by_job.entry(job.clone()).or_default();
        let mut labelled = ImportedRow::named(&names.next(name));
        labelled.labels.insert(JOB_LABEL.into(), job.clone());
        labelled.add_label("cpu", &host["ProcessorName"]);
        labelled.add_label("runtime", &host["RuntimeVersion"]);
        add_launches(benchmark, &job, labelled, rows).with_context(location)?;
    }
    Ok(())
}

/// The job and its settings, from a `DisplayInfo` such as
/// `Codec.Parse: ShortRun(LaunchCount=1, WarmupCount=3) [Size=100]`.
fn job(benchmark: &Value) -> String {
    let display = benchmark["DisplayInfo"].as_str().unwrap_or_default();
    // The title is the user's description, which may have a colon of its own.
    let title = benchmark["MethodTitle"].as_str().unwrap_or_default();
    let (_, rest) = display
        .split_once(&format!("{title}: "))
        .unwrap_or_default();
    let job = rest.split(" [").next().unwrap_or(rest);
    match GENERATED_JOB_ID.as_ref() {
        Some(pattern) => pattern.replace(job, "Job").into_owned(),
        None => job.into(),
    }
}

fn add_launches(
    benchmark: &Value,
    job: &str,
    mut labelled: ImportedRow,
    rows: &mut LimitedRows,
) -> Result<()> {
    if benchmark["Statistics"].is_null() {
        labelled.status = RowStatus::Failed(RowRemark::NoResult);
        return Ok(rows.add(labelled)?);
    }
    let mut means = launch_means(benchmark)?;
    let finished = means.len();
    // The launches of an in-process toolchain share one process, so they are not independent.
    if means.is_empty() || job.contains("InProcess") {
        means = vec![number_or_nan(&benchmark["Statistics"]["Mean"], "Mean")?];
    }
    for nanoseconds in means {
        rows.add(launch_row(benchmark, nanoseconds, labelled.clone()))?;
        labelled.is_further_launch = true;
    }

    // BenchmarkDotNet stops at a launch that fails, and reports the launches before it.
    let planned = planned_launches(job).unwrap_or(1);
    if finished > 0 && finished < planned {
        labelled.status = RowStatus::Failed(RowRemark::UnfinishedLaunches { finished, planned });
        rows.add(labelled)?;
    }
    Ok(())
}

fn planned_launches(job: &str) -> Option<usize> {
    let (_, rest) = job.split_once("LaunchCount=")?;
    rest.split([',', ')']).next()?.parse().ok()
}

/// The mean nanoseconds for each operation in each launch. The brief export has none.
///
/// Only the stage `Result` counts, which is without the warm-up, the overhead and the outliers. Each
/// launch ends with a block of those. Some versions give every launch the `LaunchIndex` 0.
fn launch_means(benchmark: &Value) -> Result<Vec<f64>> {
    let Some(measurements) = benchmark["Measurements"].as_array() else {
        return Ok(Vec::new());
    };
    let is_result = |measurement: &Value| {
        measurement["IterationMode"] == "Workload" && measurement["IterationStage"] == "Result"
    };
    let blocks = measurements.chunk_by(|previous, next| {
        is_result(previous) == is_result(next) && previous["LaunchIndex"] == next["LaunchIndex"]
    });
    let mut means = Vec::new();
    for block in blocks.filter(|block| block.iter().all(is_result)) {
        let mut sum = 0.0;
        for iteration in block {
            let nanoseconds = number_or_nan(&iteration["Nanoseconds"], "Nanoseconds")?;
            sum += nanoseconds / number(&iteration["Operations"], "Operations")?;
        }
        means.push(sum / block.len() as f64);
    }
    Ok(means)
}

fn launch_row(benchmark: &Value, nanoseconds: f64, mut row: ImportedRow) -> ImportedRow {
    if !nanoseconds.is_finite() {
        row.status = RowStatus::Failed(RowRemark::NotFinite("Mean"));
        return row;
    }
    // The overhead has been subtracted, so 0 is a real result of a very short method.
    let source = "BenchmarkDotNet, the mean of a launch's iterations";
    let time = Metric::new("time", Unit::seconds(), source);
    let seconds = nanoseconds / NANOSECONDS_PER_SECOND;
    row.values.push(ImportedValue::new(time, seconds));
    if let Some(memory) = benchmark.get("Memory") {
        row.values.push(allocation(memory));
    }
    row
}

/// A report has one figure for all launches, which can only be compared directly.
fn allocation(memory: &Value) -> ImportedValue {
    let mut metric = Metric::new("bytes", Unit::bytes(), "BenchmarkDotNet's MemoryDiagnoser");
    metric.deterministic = true;
    match memory["BytesAllocatedPerOperation"].as_f64() {
        Some(bytes) if bytes >= 0.0 => ImportedValue::new(metric, bytes),
        _ => ImportedValue::absent(metric, MissingValue::NoNumber),
    }
}
