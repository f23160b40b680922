//! The list of the conditions of a measurement: when, where and how it was made.

use indexmap::IndexSet;
use jiff::Timestamp;

use super::host::host_facts_during_runs;
use super::protocol::describe_protocol;
use crate::analysis::{JudgedScenario, Summary};
use crate::report::summary_index::all_usable_runs;
use crate::results::{Case, Provenance};
use crate::units::{Unit, format_value};

/// Pairs of a label and a text.
pub fn measurement_conditions(judged: &JudgedScenario) -> Vec<(String, String)> {
    let JudgedScenario { info, summary, .. } = judged;
    let provenance = &summary.provenance;
    let mut facts = Vec::new();
    // Results that were imported from another tool have no start time and no host.
    if let Some(started) = provenance.started
        && let Some(host) = &provenance.host
    {
        facts.push(("Measured".into(), describe_origin(provenance, started)));
        if let Some(protocol) = &info.protocol {
            facts.push(("Protocol".into(), describe_protocol(protocol, judged)));
        }
        facts.extend(host_facts_during_runs(host, &summary.runs));
    }
    for (case, node) in &provenance.nodes {
        facts.push((case.qualify("Node"), node.identity()));
    }
    for (case, placement) in distinct_placements(summary) {
        facts.push((case.qualify("Placement"), placement.clone()));
    }
    if let Some(basis) = &summary.basis {
        let label = if summary.is_from_one_export() {
            "Imported from"
        } else {
            "Stored baseline"
        };
        facts.push((label.into(), basis.source.clone()));
    }
    if let Some(overhead) = describe_overhead(summary) {
        facts.push(("Runner's own CPU".into(), overhead));
    }
    for (key, note) in info.notes.entries() {
        let label = if key.is_empty() { "Notes".into() } else { key };
        facts.push((label, note));
    }
    facts
}

/// For example: "2026-03-01 12:00 UTC, commit 1a2b3c, runner 0.1.0, profile release".
fn describe_origin(provenance: &Provenance, started: Timestamp) -> String {
    let mut parts = vec![started.strftime("%Y-%m-%d %H:%M UTC").to_string()];
    if let Some(commit) = &provenance.commit {
        parts.push(format!("commit {commit}"));
    }
    parts.push(format!("runner {}", provenance.runner));
    if let Some(profile) = &provenance.profile {
        parts.push(format!("profile {profile}"));
    }
    parts.join(", ")
}

fn distinct_placements(summary: &Summary) -> IndexSet<(&Case, &String)> {
    let runs = summary.runs.iter();
    runs.filter_map(|run| Some((&run.case, run.placement.as_ref()?)))
        .collect()
}

/// The runner's own CPU use, averaged over the time of all the measured windows.
fn describe_overhead(summary: &Summary) -> Option<String> {
    let mut weighted_cpu = 0.0;
    let mut total_seconds = 0.0;
    for window in all_usable_runs(summary).flat_map(|run| &run.windows) {
        weighted_cpu += window.runner_cpu * window.seconds;
        total_seconds += window.seconds;
    }
    (total_seconds > 0.0).then(|| {
        let cpu = format_value(weighted_cpu / total_seconds, &Unit::percent());
        format!(
            "{cpu} of one core during the measured windows, which is not included in the results"
        )
    })
}
