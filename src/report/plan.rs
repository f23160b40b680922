//! A plan as a document.

use std::time::Duration;

use indexmap::IndexMap;

use super::{Document, Part, Table};
use crate::engine::Plan;
use crate::manifest::Manifest;
use crate::results::{Better, Metric};
use crate::units::Span;

/// What the first `rounds` take for certain.
pub fn length(plan: &Plan, rounds: u32) -> Duration {
    plan.runs
        .iter()
        .filter(|run| run.round <= rounds)
        .map(|run| run.duration)
        .fold(Duration::ZERO, Duration::saturating_add)
}

pub fn in_words(length: Duration) -> String {
    match length.as_secs_f64().round() as u64 {
        0..60 => Span(length).to_string(),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn document(manifest: &Manifest, plan: &Plan, metrics: &[Metric]) -> Document {
    let (scenario, protocol) = (&manifest.scenario, &manifest.scenario.protocol);
    let size = |rounds| {
        let (runs, length) = (
            plan.runs.iter().filter(|run| run.round <= rounds).count(),
            length(plan, rounds),
        );
        let runs = if runs == 1 {
            "1 run".into()
        } else {
            format!("{runs} runs")
        };
        match length.is_zero() {
            true => format!("{runs}, as long as the work takes"),
            false => format!(
                "{runs}, {} in all, and the time that starting, steps and stopping take",
                in_words(length)
            ),
        }
    };
    let mut lead = size(protocol.repetitions) + ".";
    if protocol.max_rounds() > protocol.repetitions {
        lead += &format!(
            " While a gate is undecided, up to {}.",
            size(protocol.max_rounds())
        );
    }
    lead.extend(
        scenario
            .disruptive
            .iter()
            .map(|what| format!(" Disruptive: {what}")),
    );

    let runs = plan.runs.iter().zip(1..).map(|(run, number): (_, u32)| {
        let maybe = if run.round > protocol.repetitions {
            "if a gate is undecided"
        } else {
            ""
        };
        let length = Some(run.duration)
            .filter(|length| !length.is_zero())
            .map(in_words)
            .unwrap_or_default();
        vec![
            number.to_string(),
            run.round.to_string(),
            run.arm_case.arm.clone(),
            run.arm_case.case.to_string(),
            length,
            maybe.into(),
        ]
    });
    let lacks = manifest
        .arm_cases
        .iter()
        .zip(&plan.unmet_requirements)
        .filter_map(|(setting, lacks)| {
            Some(format!(
                "{}: {}",
                setting.case.qualify(&setting.arm),
                lacks.as_ref()?
            ))
        });
    let metrics = metrics.iter().map(|metric| {
        let gates = scenario
            .gates
            .iter()
            .filter(|(name, gate)| metric.matches_name(gate.metric(name)))
            .map(|(name, _)| &**name);
        let better = if metric.better == Better::Lower {
            "lower"
        } else {
            "higher"
        };
        let name = format!("{}{}", metric.name, if metric.keyed { ".*" } else { "" });
        vec![
            name,
            metric.unit.to_string(),
            better.into(),
            gates.collect::<Vec<_>>().join(", "),
        ]
    });
    let placements = manifest.arm_cases.iter().filter_map(|setting| {
        let words = setting
            .placement
            .as_ref()?
            .as_ref()
            .map_or_else(|why| format!("cannot be had: {why}"), ToString::to_string);
        Some(if setting.case.is_empty() {
            words
        } else {
            format!("{}: {words}", setting.case)
        })
    });
    let parts = [
        Part::list(
            if plan.is_blocked {
                "Missing on this host, so that apply would not start"
            } else {
                "Skipped on this host"
            },
            lacks,
        ),
        Part::list("Placement", placements.collect::<indexmap::IndexSet<_>>()),
        Table::new(
            "Runs",
            &["Run", "Round", "Arm", "Case", "Length", "When"],
            runs,
        )
        .trimmed()
        .into(),
        Part::list("Commands", commands(manifest)),
        Table::new("Metrics", &["Metric", "Unit", "Better", "Gates"], metrics)
            .trimmed()
            .into(),
    ];
    Document::new(scenario.name.clone(), lead, parts)
}

/// Each once, with the arms and cases that it is for unless that is all of them.
fn commands(manifest: &Manifest) -> Vec<String> {
    let mut all: IndexMap<(String, String), Vec<String>> = IndexMap::new();
    for setting in &manifest.arm_cases {
        for (place, words) in manifest.commands(setting) {
            let line = shlex::Quoter::new()
                .allow_nul(true)
                .join(words.iter().map(String::as_str))
                .unwrap_or_default();
            all.entry((place, line))
                .or_default()
                .push(setting.case.qualify(&setting.arm));
        }
    }
    let order: indexmap::IndexSet<String> = all.keys().map(|(place, _)| place.clone()).collect();
    all.sort_by_cached_key(|(place, _), _| order.get_index_of(place));
    let line = |((place, line), users): ((String, String), Vec<String>)| match users.len()
        == manifest.arm_cases.len()
    {
        true => format!("{place}: {line}"),
        false => format!("{place} of {}: {line}", users.join(", ")),
    };
    all.into_iter().map(line).collect()
}
