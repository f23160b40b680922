//! Imports JMH's JSON, from `-rf json`. It has a record for each benchmark, mode and set of
//! parameters. Each fork is a launch, and becomes a row with the mean of its iterations.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::json_fields::{fields, number, number_or_nan, text};
use super::limited_rows::LimitedRows;
use super::row::{ImportedRow, ImportedValue, RowRemark, RowStatus};
use crate::results::{Better, Metric};
use crate::template::scalar_text;
use crate::units::Unit;

/// The bytes allocated for each operation, from `-prof gc`. Older versions put a dot before the name.
const ALLOCATION_METRICS: [&str; 2] = ["gc.alloc.rate.norm", "·gc.alloc.rate.norm"];

/// The primary score of one fork.
struct Fork {
    score: f64,
    /// `None` if the report has no raw data.
    iterations: Option<usize>,
}

/// What a score means. Each variant has the length of the score's time unit in seconds.
#[derive(Clone, Copy)]
enum ScoreUnit {
    TimePerOperation(f64),
    OperationsPerTime(f64),
}

pub fn add_rows(record: &Value, rows: &mut LimitedRows) -> Result<()> {
    let mut labelled = ImportedRow::named(&case_name(record)?);
    labelled.add_label("jdk", &record["jdkVersion"]);
    let unit = ScoreUnit::parse(text(&record["primaryMetric"], "scoreUnit")?)?;
    let threads = record["threads"].as_f64().unwrap_or(1.0);

    let forks = forks(&record["primaryMetric"])?;
    for (index, fork) in forks.iter().enumerate() {
        let mut row = labelled.clone();
        row.is_further_launch = index > 0;
        row.status = fork_status(fork, record);
        if row.is_measured() {
            row.values = time_and_throughput(fork.score, unit, threads);
            row.values.extend(allocation(record, index)?);
        }
        rows.add(row)?;
    }

    let has_raw_data = forks.iter().all(|fork| fork.iterations.is_some());
    let finished = forks.len();
    let planned = count(&record["forks"]);
    if has_raw_data && finished < planned {
        labelled.is_further_launch = true;
        labelled.status = RowStatus::Failed(RowRemark::UnfinishedLaunches { finished, planned });
        rows.add(labelled)?;
    }
    Ok(())
}

/// The name has every setting that changes what a score means. Results with different settings are
/// then different cases, and are never compared.
fn case_name(record: &Value) -> Result<String> {
    let mut name = format!("{} {}", text(record, "benchmark")?, text(record, "mode")?);
    for (parameter, value) in fields(&record["params"]) {
        name += &format!(" {parameter}={}", scalar_text(value));
    }
    for setting in ["threads", "measurementBatchSize"] {
        let value = count(&record[setting]);
        if value > 1 {
            name += &format!(" {setting}={value}");
        }
    }
    Ok(name)
}

fn count(value: &Value) -> usize {
    value.as_f64().unwrap_or(0.0) as usize
}

/// Without raw data the forks cannot be told apart, so the overall score stands for one.
fn forks(primary: &Value) -> Result<Vec<Fork>> {
    let histograms = primary["rawDataHistogram"].as_array();
    let raw_forks = histograms.or(primary["rawData"].as_array());
    let mut forks = Vec::new();
    for iterations in raw_forks.into_iter().flatten() {
        let iterations = iterations.as_array().context("a fork is no array")?;
        let score = match histograms {
            Some(_) => mean_of_histograms(iterations)?,
            None => mean_of_scores(iterations)?,
        };
        let iterations = Some(iterations.len());
        forks.push(Fork { score, iterations });
    }
    if forks.is_empty() {
        forks.push(Fork {
            score: number_or_nan(&primary["score"], "score")?,
            iterations: None,
        });
    }
    Ok(forks)
}

fn mean_of_scores(iterations: &[Value]) -> Result<f64> {
    let mut sum = 0.0;
    for score in iterations {
        sum += number_or_nan(score, "rawData")?;
    }
    Ok(sum / iterations.len() as f64)
}

/// In the mode `sample`, each iteration is a list of `[time, count]`.
fn mean_of_histograms(iterations: &[Value]) -> Result<f64> {
    let mut sum = 0.0;
    let mut samples = 0.0;
    for histogram in iterations {
        for bin in histogram.as_array().context("a histogram is no array")? {
            let count = number(&bin[1], "rawDataHistogram")?;
            sum += count * number_or_nan(&bin[0], "rawDataHistogram")?;
            samples += count;
        }
    }
    Ok(sum / samples)
}

fn fork_status(fork: &Fork, record: &Value) -> RowStatus {
    let planned = count(&record["measurementIterations"]);
    if let Some(finished) = fork.iterations
        && finished < planned
    {
        return RowStatus::Failed(RowRemark::UnfinishedIterations { finished, planned });
    }
    if !fork.score.is_finite() {
        return RowStatus::Failed(RowRemark::NotFinite("score"));
    }
    RowStatus::Measured
}

impl ScoreUnit {
    fn parse(unit: &str) -> Result<Self> {
        if let Some(seconds) = unit.strip_suffix("/op").and_then(seconds_in) {
            return Ok(Self::TimePerOperation(seconds));
        }
        if let Some(seconds) = unit.strip_prefix("ops/").and_then(seconds_in) {
            return Ok(Self::OperationsPerTime(seconds));
        }
        bail!("`scoreUnit` is `{unit}`, which is neither like `ns/op` nor like `ops/s`")
    }
}

fn seconds_in(time_unit: &str) -> Option<f64> {
    Some(match time_unit {
        "ns" => 1e-9,
        "us" => 1e-6,
        "ms" => 1e-3,
        "s" => 1.0,
        "min" => 60.0,
        "hr" => 3600.0,
        "day" => 86_400.0,
        _ => return None,
    })
}

/// Every mode gives both metrics, so that a gate on either covers every benchmark of a report. A
/// time is that of one thread's operation, and a throughput is the sum over all threads.
fn time_and_throughput(score: f64, unit: ScoreUnit, threads: f64) -> Vec<ImportedValue> {
    let seconds = match unit {
        ScoreUnit::TimePerOperation(unit_seconds) => score * unit_seconds,
        ScoreUnit::OperationsPerTime(unit_seconds) => threads * unit_seconds / score,
    };
    let source = "JMH, the mean of a fork's iterations";
    let time = Metric::new("time", Unit::seconds(), source);
    let mut throughput = Metric::new("throughput", Unit::count().per_second(), source);
    throughput.better = Better::Higher;
    vec![
        ImportedValue::iteration_time(time, seconds),
        ImportedValue::new(throughput, threads / seconds),
    ]
}

/// `None` if the benchmark ran without `-prof gc`.
fn allocation(record: &Value, fork_index: usize) -> Result<Option<ImportedValue>> {
    let secondary = &record["secondaryMetrics"];
    let Some(result) = ALLOCATION_METRICS
        .iter()
        .find_map(|name| secondary.get(name))
    else {
        return Ok(None);
    };
    let bytes = match result["rawData"][fork_index].as_array() {
        Some(iterations) => mean_of_scores(iterations)?,
        None => f64::NAN,
    };
    let metric = Metric::new("bytes", Unit::bytes(), "JMH's gc.alloc.rate.norm");
    Ok(Some(ImportedValue::new(metric, bytes)))
}
