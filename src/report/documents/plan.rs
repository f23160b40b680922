//! The document of `runner plan`: the runs, commands and metrics that an `apply` would have.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::document::{Document, DocumentPart};
use crate::engine::Plan;
use crate::manifest::{CommandList, Manifest, Scenario};
use crate::report::table::Table;
use crate::report::value_text::direction_word;
use crate::results::{Metric, MetricIndex};
use crate::template::budget::{self, Resource};
use crate::units::Span;

pub fn plan_document(manifest: &Manifest, plan: &Plan, metrics: &[Metric]) -> Document {
    let scenario = &manifest.scenario;
    let parts = [
        unmet_requirements_list(manifest, plan),
        placements_list(manifest),
        runs_table(scenario, plan).into(),
        commands_list(manifest),
        metrics_table(scenario, metrics).into(),
    ];
    Document::new(scenario.name.clone(), summarize(scenario, plan), parts)
}

/// The least time that the first `rounds` rounds take.
pub fn minimum_duration(plan: &Plan, rounds: u32) -> Duration {
    plan.runs
        .iter()
        .filter(|run| run.round <= rounds)
        .map(|run| run.duration)
        .fold(Duration::ZERO, Duration::saturating_add)
}

/// For example: "45 s", "2 min 30 s" or "1 h 5 min".
pub fn format_duration(duration: Duration) -> String {
    match duration.as_secs_f64().round() as u64 {
        0..60 => Span(duration).to_string(),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

fn summarize(scenario: &Scenario, plan: &Plan) -> String {
    let protocol = &scenario.protocol;
    let mut summary = describe_rounds(plan, protocol.repetitions) + ".";
    if protocol.warmup_runs > 0 {
        let duration = minimum_duration(plan, 1).saturating_mul(protocol.warmup_runs);
        summary += &format!(
            " Warm-up runs of each arm before them: {}",
            protocol.warmup_runs
        );
        if !duration.is_zero() {
            summary += &format!(", which add {}", format_duration(duration));
        }
        summary += ".";
    }
    let mut limits = Vec::new();
    if protocol.named_rounds() > protocol.repetitions {
        limits.push(describe_rounds(plan, protocol.named_rounds()));
    }
    if let Some(budget) = protocol.budget {
        limits.push(format!("the budget of {budget}"));
    }
    if !limits.is_empty() {
        let limits = limits.join(", or ");
        summary += &format!(" If a gate is still undecided, up to {limits}.");
    }
    if let Some(disruption) = &scenario.disruptive {
        summary += &format!(" Disruptive: {disruption}");
    }
    summary
}

/// Says how many runs the first `rounds` rounds have, and how long they take.
fn describe_rounds(plan: &Plan, rounds: u32) -> String {
    let runs = match plan.runs.iter().filter(|run| run.round <= rounds).count() {
        1 => "1 run".into(),
        count => format!("{count} runs"),
    };
    let duration = minimum_duration(plan, rounds);
    if duration.is_zero() {
        return format!("{runs}, with no fixed duration");
    }
    let duration = format_duration(duration);
    format!("{runs}, {duration} in total, plus the time for start-up, steps and shutdown")
}

fn unmet_requirements_list(manifest: &Manifest, plan: &Plan) -> DocumentPart {
    let mut items = Vec::new();
    for (arm_case, unmet) in manifest.arm_cases.iter().zip(&plan.unmet_requirements) {
        if let Some(unmet) = unmet {
            items.push(format!("{}: {unmet}", arm_case.case.qualify(&arm_case.arm)));
        }
    }
    let title = if plan.is_blocked {
        "Missing on this host, so apply would not start"
    } else {
        "Skipped on this host"
    };
    DocumentPart::list(title, items)
}

fn placements_list(manifest: &Manifest) -> DocumentPart {
    // The arms of a case usually share a placement, which is then listed once.
    let mut items = IndexSet::new();
    for arm_case in &manifest.arm_cases {
        let description = match &arm_case.placement {
            Some(Ok(placement)) => placement.to_string(),
            Some(Err(error)) => format!("not available: {error}"),
            None => continue,
        };
        if arm_case.case.is_empty() {
            items.insert(description);
        } else {
            items.insert(format!("{}: {description}", arm_case.case));
        }
    }
    DocumentPart::list("Placement", items)
}

fn runs_table(scenario: &Scenario, plan: &Plan) -> Table {
    let mut rows = Vec::new();
    for (index, run) in plan.runs.iter().enumerate() {
        let duration = if run.duration.is_zero() {
            String::new()
        } else {
            format_duration(run.duration)
        };
        let condition = if run.round > scenario.protocol.repetitions {
            "if a gate is undecided"
        } else {
            ""
        };
        rows.push(vec![
            (index + 1).to_string(),
            run.round.to_string(),
            run.arm_case.arm.clone(),
            run.arm_case.case.to_string(),
            duration,
            condition.into(),
        ]);
    }
    let header = ["Run", "Round", "Arm", "Case", "Duration", "When"];
    Table::new("Runs", &header, rows).without_empty_columns()
}

/// Lists each distinct command line once, under the manifest key that it comes from. The arms and
/// cases that run it are named unless all of them do.
fn commands_list(manifest: &Manifest) -> DocumentPart {
    let mut by_key: IndexMap<String, IndexMap<String, Vec<String>>> = IndexMap::new();
    let commands = CommandList::of(manifest);
    for arm_case in &manifest.arm_cases {
        let label = arm_case.case.qualify(&arm_case.arm);
        for (key, argv) in commands.render(arm_case) {
            if budget::spend(Resource::ExpandedData, key.len() + label.len()).is_err() {
                break;
            }
            let arms_by_line = by_key.entry(key).or_default();
            let arms = arms_by_line.entry(shell_line(&argv)).or_default();
            arms.push(label.clone());
        }
    }
    let mut items = Vec::new();
    for (key, arms_by_line) in by_key {
        for (line, arms) in arms_by_line {
            if arms.len() == manifest.arm_cases.len() {
                items.push(format!("{key}: {line}"));
            } else {
                items.push(format!("{key} of {}: {line}", arms.join(", ")));
            }
        }
    }
    DocumentPart::list("Commands", items)
}

fn shell_line(argv: &[String]) -> String {
    // Quoting fails only on a NUL character, and this quoter allows those.
    let quoter = shlex::Quoter::new().allow_nul(true);
    let words = argv.iter().map(String::as_str);
    quoter.join(words).unwrap_or_default()
}

fn metrics_table(scenario: &Scenario, metrics: &[Metric]) -> Table {
    let index = MetricIndex::of(metrics);
    let mut gates_by_metric = vec![Vec::new(); metrics.len()];
    for (name, gate) in &scenario.gates {
        for position in index.positions(gate.metric(name)) {
            gates_by_metric[*position].push(name.as_str());
        }
    }
    let mut rows = Vec::new();
    for (metric, gate_names) in metrics.iter().zip(gates_by_metric) {
        // The keys of a keyed metric are known only after a run.
        let wildcard = if metric.keyed { ".*" } else { "" };
        rows.push(vec![
            format!("{}{wildcard}", metric.name),
            metric.unit.to_string(),
            direction_word(metric.better).into(),
            gate_names.join(", "),
        ]);
    }
    let header = ["Metric", "Unit", "Better", "Gates"];
    Table::new("Metrics", &header, rows).without_empty_columns()
}
