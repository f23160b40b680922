//! Go's benchmark format, with a line for each usable run, for `benchstat -col /arm`. The format
//! cannot mark a value as a lower bound, so such values are left out.

use std::collections::HashMap;

use indexmap::IndexSet;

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

    let mut names = BenchmarkNames::new(scenario);
    for run in all_usable_runs(summary) {
        let mut values = String::new();
        for (metric, unit) in &metrics_with_units {
            if let Reading::Exact(value) = run.readings.get(&metric.name) {
                values += &format!(" {value} {unit}");
            }
        }
        if !values.is_empty() {
            // The 1 is the number of iterations.
            text += &format!("{} 1{values}\n", names.name_of(run));
        }
    }
    text
}

/// Names the runs of a scenario, so that benchstat pools those of one case and arm, and no others.
struct BenchmarkNames<'a> {
    scenario: &'a str,
    /// benchstat takes the `-2` of a final `arm=build-2` for GOMAXPROCS, unless a number follows.
    needs_processor_count: bool,
    /// For a key and a word, the different texts that have been turned into that word.
    texts_by_word: HashMap<(String, String), IndexSet<String>>,
}

impl<'a> BenchmarkNames<'a> {
    fn new(scenario: &'a ScenarioResults) -> Self {
        let ends_in_number = |run: &RunRecord| {
            let last_part = run.arm.rsplit_once('-');
            last_part.is_some_and(|(_, part)| part.parse::<u64>().is_ok())
        };
        Self {
            scenario: &scenario.name,
            needs_processor_count: scenario.judged.summary.runs.iter().any(ends_in_number),
            texts_by_word: HashMap::new(),
        }
    }

    /// For example: "BenchmarkRunner/scenario=tray/model=small/arm=baseline".
    fn name_of(&mut self, run: &RunRecord) -> String {
        let mut name = format!("BenchmarkRunner/scenario={}", go_word(self.scenario));
        for (variable, value) in &run.case.0 {
            let mut key = go_word(variable);
            if key == "scenario" || key == "arm" {
                key.insert_str(0, "case.");
            }
            name += &self.part(key, scalar_text(value));
        }
        name += &self.part("arm".into(), run.arm.clone());
        if self.needs_processor_count {
            name += "-1";
        }
        name
    }

    /// `/KEY=TEXT`. Texts that differ only in their separators, such as `a b` and `a/b`, are numbered.
    fn part(&mut self, key: String, text: String) -> String {
        let word = go_word(&text);
        let part = format!("/{key}={word}");
        let texts = self.texts_by_word.entry((key, word)).or_default();
        match texts.insert_full(text) {
            (0, _) => part,
            (index, _) => format!("{part}#{}", index + 1),
        }
    }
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
