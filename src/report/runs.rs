//! The tables of single runs.

use indexmap::IndexMap;

use super::view::{NONE, Table};
use crate::analysis::Summary;
use crate::results::{Reading, RunStatus, StepOutcome};
use crate::units::{Scale, Unit, format_value};

/// A wider table is no longer read; `summary.json` has the rest.
const MOST_METRICS: usize = 8;

pub fn all(summary: &Summary) -> Table {
    let mut metrics = summary.main_metrics();
    metrics.retain(|metric| {
        summary
            .runs
            .iter()
            .any(|run| run.readings.metrics.contains_key(&metric.name))
    });
    metrics
        .sort_by_cached_key(|metric| !summary.gates.iter().any(|gate| gate.metric == metric.name));
    metrics.truncate(MOST_METRICS);
    let largest = |name| {
        summary
            .runs
            .iter()
            .filter_map(|run| run.readings.metrics.get(name))
            .fold(0.0, |most, value| value.abs().max(most))
    };
    let scales: Vec<_> = metrics
        .iter()
        .map(|metric| Scale::new(&metric.unit, largest(&metric.name)))
        .collect();
    let rows = summary.runs.iter().map(|run| {
        let load = run.load.map_or(NONE.into(), |load| format!("{load:.2}"));
        let values = metrics.iter().zip(&scales).map(|(metric, scale)| {
            match run.readings.get(&metric.name) {
                Reading::Exact(value) => scale.format(value),
                Reading::AtLeast(value, _) => format!("≥ {}", scale.format(value)),
                Reading::Absent(_) => NONE.into(),
            }
        });
        [
            run.id.clone(),
            run.case.to_string(),
            run.repetition.to_string(),
            run.status.to_string(),
            load,
        ]
        .into_iter()
        .chain(values)
        .collect()
    });
    let header: Vec<&str> = ["Run", "Case", "Round", "Status", "Load"]
        .into_iter()
        .chain(metrics.iter().map(|metric| &*metric.name))
        .collect();
    Table::new("Runs", &header, rows).trimmed()
}

pub fn troubles(summary: &Summary) -> Table {
    let rows = summary
        .runs
        .iter()
        .filter(|run| run.status != RunStatus::Ok);
    let rows = rows.map(|run| {
        vec![
            run.case.qualify(&run.id),
            run.status.to_string(),
            run.reason.clone().unwrap_or_default(),
        ]
    });
    Table::new("Runs that do not count", &["Run", "Status", "Reason"], rows)
}

/// Each note once, with the runs that it is about.
pub fn notes(summary: &Summary) -> Vec<String> {
    let mut notes: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for run in &summary.runs {
        run.notes
            .iter()
            .for_each(|note| notes.entry(note).or_default().push(&run.id));
    }
    let line = |(note, mut runs): (&str, Vec<&str>)| {
        runs.dedup();
        if runs.len() > 3 {
            format!("In {} runs, {note}.", runs.len())
        } else {
            format!("In {}, {note}.", runs.join(", "))
        }
    };
    notes.into_iter().map(line).collect()
}

/// Failing fast and hanging are different results, so each outcome has its own row and time.
pub fn optional_steps(summary: &Summary) -> Table {
    let mut tallies: IndexMap<_, (u32, f64, Option<&str>)> = IndexMap::new();
    for run in summary
        .runs
        .iter()
        .filter(|run| run.status == RunStatus::Ok)
    {
        for step in &run.optional_steps {
            let key = (
                &step.step,
                step.phase.as_deref(),
                run.case.qualify(&run.arm),
                step.outcome,
            );
            let (count, seconds, _) = tallies.entry(key).or_insert((0, 0.0, step.why.as_deref()));
            (*count, *seconds) = (
                *count + step.count,
                *seconds + step.seconds * f64::from(step.count),
            );
        }
    }
    let rows = tallies
        .into_iter()
        .map(|((step, phase, arm, outcome), (count, seconds, why))| {
            let outcome = match outcome {
                StepOutcome::Ok => "ok",
                StepOutcome::Failed => "failed",
                StepOutcome::TimedOut => "timed out",
            };
            let mean = format_value(seconds / f64::from(count), &Unit::seconds());
            vec![
                step.clone(),
                phase.unwrap_or_default().into(),
                arm,
                outcome.into(),
                count.to_string(),
                mean,
                why.unwrap_or_default().into(),
            ]
        });
    Table::new(
        "Optional steps",
        &[
            "Step",
            "Phase",
            "Arm",
            "Outcome",
            "Times",
            "Mean time",
            "Why",
        ],
        rows,
    )
    .trimmed()
}
