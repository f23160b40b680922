//! Figures in the formats of other tools. Only CSV can mark a lower bound, so the others leave those out.

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::strip_control_characters;
use crate::analysis::{JudgedResults, Level, ScenarioResults};
use crate::results::{Better, Case, Metric, Reading, RunStatus};
use crate::template::scalar_text;

/// A row for each run and metric.
pub fn csv(findings: &JudgedResults) -> Result<String> {
    // A spreadsheet would take these for a formula.
    let text = |cell: &str| {
        let cell = strip_control_characters(cell);
        if cell.trim_start().starts_with(['=', '+', '-', '@']) {
            format!("'{cell}")
        } else {
            cell
        }
    };
    let mut out = csv::Writer::from_writer(Vec::new());
    let header = "scenario run arm case repetition status metric value unit lower_bound reason";
    out.write_record(header.split(' '))?;
    for ScenarioResults { name, judged, .. } in &findings.members {
        let metrics = &judged.summary.provenance.metrics;
        let labels: Vec<_> = metrics
            .iter()
            .map(|metric| (text(&metric.name), text(&metric.unit.to_string())))
            .collect();
        for run in &judged.summary.runs {
            let (case, round, status) = (
                run.case.to_string(),
                run.repetition.to_string(),
                run.status.to_string(),
            );
            let start = [name, &run.id, &run.arm, &case, &round, &status].map(|cell| text(cell));
            for (metric, (label, unit)) in metrics.iter().zip(&labels) {
                let reading = run.readings.get(&metric.name);
                let value = reading
                    .value()
                    .map(|value| value.to_string())
                    .unwrap_or_default();
                let bound = if matches!(reading, Reading::AtLeast(..)) {
                    "true"
                } else {
                    "false"
                };
                let reason = text(
                    run.reason
                        .as_deref()
                        .or(reading.reason())
                        .unwrap_or_default(),
                );
                out.write_record(
                    start
                        .iter()
                        .map(String::as_str)
                        .chain([label, &*value, unit, bound, &reason]),
                )?;
            }
        }
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}

/// A line for each usable run, for `benchstat -col /arm`.
pub fn go(findings: &JudgedResults) -> String {
    let word = |text: &str| {
        strip_control_characters(text).replace(|c: char| c.is_whitespace() || "/=".contains(c), "_")
    };
    let mut out = String::new();
    for ScenarioResults { name, judged, .. } in &findings.members {
        let provenance = &judged.summary.provenance;
        if let Some(cpu) = provenance.host.as_ref().and_then(|host| host.cpu.as_ref()) {
            out += &format!(
                "cpu: {}\n",
                strip_control_characters(cpu).replace('\n', " ")
            );
        }
        let unit = |metric: &Metric| {
            let (top, per) = metric.unit.parts();
            let top = [("s", "sec"), ("bytes", "B")]
                .iter()
                .find(|(ours, _)| *ours == top)
                .map_or(top, |(_, go)| go);
            let top = if top.is_empty() {
                String::new()
            } else {
                format!("-{}", word(top))
            };
            format!(
                "{}{top}{}",
                word(&metric.name),
                per.map(|per| format!("/{}", word(per))).unwrap_or_default()
            )
        };
        let units: Vec<_> = provenance
            .metrics
            .iter()
            .map(|metric| (metric, unit(metric)))
            .collect();
        for (metric, unit) in &units {
            out += &format!(
                "Unit {unit} better={}\n",
                if metric.better == Better::Lower {
                    "lower"
                } else {
                    "higher"
                }
            );
        }
        for run in judged
            .summary
            .runs
            .iter()
            .filter(|run| run.status == RunStatus::Ok)
        {
            let keys = run
                .case
                .0
                .iter()
                .map(|(key, value)| format!("/{}={}", word(key), word(&scalar_text(value))));
            let values =
                units
                    .iter()
                    .filter_map(|(metric, unit)| match run.readings.get(&metric.name) {
                        Reading::Exact(value) => Some(format!(" {value} {unit}")),
                        _ => None,
                    });
            let (keys, values) = (keys.collect::<String>(), values.collect::<String>());
            if !values.is_empty() {
                out += &format!(
                    "BenchmarkRunner/scenario={}{keys}/arm={} 1{values}\n",
                    word(name),
                    word(&run.arm)
                );
            }
        }
    }
    out
}

/// Each whole figure, with the name of its scenario, case and arm.
fn levels(findings: &JudgedResults) -> impl Iterator<Item = (String, &Metric, &Level)> {
    findings
        .members
        .iter()
        .flat_map(|ScenarioResults { name, judged, .. }| {
            let metrics: IndexMap<_, _> = judged
                .summary
                .provenance
                .metrics
                .iter()
                .map(|metric| (&metric.name, metric))
                .collect();
            judged
                .summary
                .levels
                .iter()
                .filter(|level| !level.lower_bound)
                .filter_map(move |level| {
                    let case = if level.case == Case::default() {
                        String::new()
                    } else {
                        format!("/{}", level.case)
                    };
                    Some((
                        format!("{name}{case}/{}", level.arm),
                        *metrics.get(&level.metric)?,
                        level,
                    ))
                })
        })
}

/// The Bencher Metric Format.
pub fn bencher(findings: &JudgedResults) -> String {
    let mut all = json!({});
    for (benchmark, metric, level) in levels(findings) {
        all[benchmark][&metric.name] = json!({"value": level.figure(metric), "lower_value": level.min, "upper_value": level.max});
    }
    format!("{all:#}\n")
}

/// For `customSmallerIsBetter` or `customBiggerIsBetter`: a file has one direction.
pub fn github_action_benchmark(findings: &JudgedResults, better: Better) -> String {
    let entry = |(benchmark, metric, level): (String, &Metric, &Level)| {
        json!({
            "name": format!("{benchmark}/{}", metric.name), "unit": metric.unit, "value": level.figure(metric),
            "range": format!("{} to {}", level.min, level.max), "extra": format!("n={}", level.n),
        })
    };
    format!(
        "{:#}\n",
        levels(findings)
            .filter(|(_, metric, _)| metric.better == better)
            .map(entry)
            .collect::<Value>()
    )
}
