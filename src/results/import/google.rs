//! Google Benchmark's JSON: a row for each repetition, mixed with rows that sum those up.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::{Row, labels, lines, list};
use crate::results::Metric;
use crate::units::{Unit, WrittenUnit};

const NO_RESULTS: [&str; 6] = [
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
];

pub(super) fn rows(file: &Value) -> Result<Vec<Row>> {
    let all = list(file, "benchmarks")?;
    let single = all
        .iter()
        .zip(1..)
        .filter(|(record, _)| record["run_type"] != "aggregate");
    let rows: Vec<_> = single
        .map(|(record, place)| row(file, record).with_context(|| format!("benchmark {place}")))
        .collect::<Result<_>>()?;
    ensure!(
        !rows.is_empty() || all.is_empty(),
        "it has aggregates only; leave out --benchmark_report_aggregates_only"
    );
    Ok(rows)
}

fn row(file: &Value, record: &Value) -> Result<Row> {
    let mut row = Row::named(record["name"].as_str().context("`name` is missing")?);
    row.labels
        .extend(labels(&file["context"], |key| key == "host_name"));
    if record["error_occurred"] == true {
        row.failure = Some(
            record["error_message"]
                .as_str()
                .unwrap_or("the benchmark reported an error")
                .into(),
        );
    }
    if row.failure.is_some() || record["skipped"] == true {
        return Ok(row);
    }
    let unit: WrittenUnit = record["time_unit"]
        .as_str()
        .context("`time_unit` is missing")?
        .parse()
        .map_err(|why| anyhow!("{why}"))?;
    for (key, value) in record
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !NO_RESULTS.contains(&key.as_str()))
    {
        row.values
            .extend(value.as_f64().map(|value| match key.as_str() {
                "real_time" | "cpu_time" => (
                    Metric::new(key, Unit::seconds(), "Google Benchmark"),
                    unit.to_base(value),
                ),
                _ => lines::by_name(key, value, "Google Benchmark"),
            }));
    }
    Ok(row)
}
