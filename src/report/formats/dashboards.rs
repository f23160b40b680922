//! JSON for the services that chart benchmarks over time: Bencher and github-action-benchmark. Both
//! take one value for each arm. Neither can mark it as a lower bound, so such values are left out.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::analysis::{JudgedResults, Level};
use crate::results::{Better, Metric};

const NANOSECONDS_PER_SECOND: f64 = 1e9;
/// The slug of Bencher's built-in measure of time, whose unit is the nanosecond.
const BENCHER_LATENCY: &str = "latency";

/// The units in which a duration is sent to Bencher.
#[derive(Clone, Copy, PartialEq)]
pub enum BencherDurations {
    /// Also in seconds, under the metric's name. A project that has such a series would lose it,
    /// and its threshold would stop alerting without a word.
    NanosecondsAndSeconds,
    Nanoseconds,
}

/// The Bencher Metric Format.
///
/// Bencher prints two decimals and never scales a value up, so it shows 0.004 s as 0.00. A duration
/// therefore becomes a benchmark of its own with the measure `latency`, which Bencher shows as 4 ms.
pub fn bencher(results: &JudgedResults, durations: BencherDurations) -> String {
    let mut benchmarks = json!({});
    for entry in dashboard_entries(results) {
        let is_duration = matches!(entry.metric.unit.parts(), ("s", _));
        if !is_duration || durations == BencherDurations::NanosecondsAndSeconds {
            benchmarks[&entry.benchmark][&entry.metric.name] = bencher_metric(&entry, 1.0);
        }
        if is_duration {
            let benchmark = format!("{}/{}", entry.benchmark, entry.metric.name);
            benchmarks[benchmark][BENCHER_LATENCY] = bencher_metric(&entry, NANOSECONDS_PER_SECOND);
        }
    }
    format!("{benchmarks:#}\n")
}

fn bencher_metric(entry: &DashboardEntry, factor: f64) -> Value {
    json!({
        "value": entry.level.figure(entry.metric) * factor,
        "lower_value": entry.level.min * factor,
        "upper_value": entry.level.max * factor,
    })
}

/// The input for `customSmallerIsBetter` or `customBiggerIsBetter`. The action takes one direction
/// for a whole file, so this has only the metrics that improve in the direction `better`.
pub fn github_action_benchmark(results: &JudgedResults, better: Better) -> String {
    let mut benchmarks = Vec::new();
    for entry in dashboard_entries(results) {
        let DashboardEntry { metric, level, .. } = entry;
        if metric.better == better {
            benchmarks.push(json!({
                "name": format!("{}/{}", entry.benchmark, metric.name),
                "unit": metric.unit,
                "value": level.figure(metric),
                "range": format!("{} to {}", level.min, level.max),
                "extra": format!("n={}", level.n),
            }));
        }
    }
    format!("{:#}\n", Value::Array(benchmarks))
}

/// One metric of one arm.
struct DashboardEntry<'a> {
    /// "SCENARIO/ARM", or "SCENARIO/CASE/ARM" if there is a matrix.
    benchmark: String,
    metric: &'a Metric,
    level: &'a Level,
}

fn dashboard_entries(results: &JudgedResults) -> Vec<DashboardEntry<'_>> {
    let mut entries = Vec::new();
    for scenario in &results.members {
        let summary = &scenario.judged.summary;
        let metrics = summary.provenance.metrics.iter();
        let metrics_by_name: HashMap<&String, &Metric> =
            metrics.map(|metric| (&metric.name, metric)).collect();
        for level in &summary.levels {
            if !level.lower_bound
                && !level.partial
                && let Some(metric) = metrics_by_name.get(&level.metric)
            {
                entries.push(DashboardEntry {
                    benchmark: benchmark_name(&scenario.name, level),
                    metric,
                    level,
                });
            }
        }
    }
    entries
}

fn benchmark_name(scenario_name: &str, level: &Level) -> String {
    if level.case.is_empty() {
        format!("{scenario_name}/{}", level.arm)
    } else {
        format!("{scenario_name}/{}/{}", level.case, level.arm)
    }
}
