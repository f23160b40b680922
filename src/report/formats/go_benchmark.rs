//! Go's benchmark format, with a line for each usable run, for `benchstat -col /arm`. The format
//! cannot mark a value as a lower bound, so such values are left out.

use crate::analysis::{JudgedResults, ScenarioResults};
use crate::report::escape::strip_control_characters;
use crate::report::summary_index::all_usable_runs;
use crate::report::value_text::direction_word;
use crate::results::{Better, Metric, Reading, RunRecord};
use crate::template::scalar_text;

pub fn go_benchmark(results: &JudgedResults) -> String {
    results.members.iter().map(scenario_lines).collect()
}

fn scenario_lines(scenario: &ScenarioResults) -> String {
    let summary = &scenario.judged.summary;
    let mut text = String::new();
    if let Some(host) = &summary.provenance.host
        && let Some(cpu) = &host.cpu
    {
        let cpu = strip_control_characters(cpu).replace('\n', " ");
        text += &format!("cpu: {cpu}\n");
    }

    let mut metrics_with_units = Vec::new();
    for metric in &summary.provenance.metrics {
        let unit = go_unit(metric);
        // The format knows only the two directions.
        if metric.better != Better::Neither {
            text += &format!("Unit {unit} better={}\n", direction_word(metric.better));
        }
        metrics_with_units.push((metric, unit));
    }

    for run in all_usable_runs(summary) {
        let mut values = String::new();
        for (metric, unit) in &metrics_with_units {
            if let Reading::Exact(value) = run.readings.get(&metric.name) {
                values += &format!(" {value} {unit}");
            }
        }
        if !values.is_empty() {
            // The 1 is the number of iterations.
            text += &format!("{} 1{values}\n", benchmark_name(&scenario.name, run));
        }
    }
    text
}

/// For example: "BenchmarkRunner/scenario=tray/model=small/arm=baseline".
fn benchmark_name(scenario_name: &str, run: &RunRecord) -> String {
    let mut name = format!("BenchmarkRunner/scenario={}", go_word(scenario_name));
    for (variable, value) in &run.case.0 {
        name += &format!("/{}={}", go_word(variable), go_word(&scalar_text(value)));
    }
    name + &format!("/arm={}", go_word(&run.arm))
}

/// The format tells metrics apart only by their units, so the unit starts with the metric's name,
/// as in "writes-B/s".
fn go_unit(metric: &Metric) -> String {
    let (numerator, denominator) = metric.unit.parts();
    // benchstat scales a value only if its unit is spelled in Go's way.
    let numerator = match numerator {
        "s" => "sec",
        "bytes" => "B",
        other => other,
    };
    let mut unit = go_word(&metric.name);
    if !numerator.is_empty() {
        unit += &format!("-{}", go_word(numerator));
    }
    if let Some(denominator) = denominator {
        unit += &format!("/{}", go_word(denominator));
    }
    unit
}

/// Replaces the characters that the format uses as separators.
fn go_word(text: &str) -> String {
    let is_separator = |character: char| character.is_whitespace() || "/=".contains(character);
    strip_control_characters(text).replace(is_separator, "_")
}
