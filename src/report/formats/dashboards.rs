//! JSON for the services that chart benchmarks over time: Bencher and github-action-benchmark. Both
//! take one value for each arm. Neither can mark it as a lower bound, so such values are left out.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::analysis::{JudgedResults, Level};
use crate::results::{Better, Metric};

/// The Bencher Metric Format.
pub fn bencher(results: &JudgedResults) -> String {
    let mut benchmarks = json!({});
    for entry in dashboard_entries(results) {
        benchmarks[&entry.benchmark][&entry.metric.name] = json!({
            "value": entry.level.figure(entry.metric),
            "lower_value": entry.level.min,
            "upper_value": entry.level.max,
        });
    }
    format!("{benchmarks:#}\n")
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
