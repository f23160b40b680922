//! What a report says about single runs: their values, why some are unusable, and their notes.

use indexmap::IndexMap;

use crate::analysis::Summary;
use crate::report::table::{NO_VALUE, Table};
use crate::report::value_text::{mark_lower_bound, mark_partial};
use crate::results::{Metric, Reading, RunRecord, RunStatus};
use crate::units::Scale;

/// A wider table is hard to read, and `summary.json` has every metric.
const MAX_METRIC_COLUMNS: usize = 8;

/// A note that more runs have than this gives their number and not their ids.
const MAX_RUN_IDS_IN_NOTE: usize = 3;

/// A scenario has at most 10,000 planned runs, but another tool's results can have far more, and a
/// table of them all would need over 1 GB to render.
const MAX_LISTED_RUNS: usize = 25_000;

/// A row for every run, whatever its status.
pub fn runs_table(summary: &Summary) -> Table {
    let mut header = vec!["Run", "Case", "Round", "Status", "Load"];
    let mut columns = Vec::new();
    for metric in column_metrics(summary) {
        header.push(&metric.name);
        columns.push((metric, column_scale(summary, metric)));
    }
    let listed_runs = summary.runs.iter().take(MAX_LISTED_RUNS);
    let rows = listed_runs.map(|run| run_row(run, &columns));
    Table::new("Runs", &header, rows).without_empty_columns()
}

/// The main metrics that have a value in some run. Gated ones come first, so that they are the last
/// to be cut off.
fn column_metrics(summary: &Summary) -> Vec<&Metric> {
    let has_value = |metric: &Metric| {
        let mut runs = summary.runs.iter();
        runs.any(|run| run.readings.metrics.contains_key(&metric.name))
    };
    let is_gated = |metric: &Metric| summary.gates.iter().any(|gate| gate.metric == metric.name);
    let mut metrics = summary.main_metrics();
    metrics.retain(|metric| has_value(metric));
    metrics.sort_by_cached_key(|metric| !is_gated(metric));
    metrics.truncate(MAX_METRIC_COLUMNS);
    metrics
}

fn column_scale(summary: &Summary, metric: &Metric) -> Scale {
    let largest = summary
        .runs
        .iter()
        .filter_map(|run| run.readings.metrics.get(&metric.name))
        .map(|value| value.abs())
        .fold(0.0, f64::max);
    Scale::new(&metric.unit, largest)
}

fn run_row(run: &RunRecord, columns: &[(&Metric, Scale)]) -> Vec<String> {
    let load = match run.load {
        Some(load) => format!("{load:.2}"),
        None => NO_VALUE.into(),
    };
    let mut row = vec![
        run.id.clone(),
        run.case.to_string(),
        run.repetition.to_string(),
        run.status.to_string(),
        load,
    ];
    for (metric, scale) in columns {
        let reading = run.readings.get(&metric.name);
        let is_lower_bound = matches!(reading, Reading::AtLeast(..));
        let is_partial = matches!(reading, Reading::Partial(..));
        row.push(match reading.value() {
            Some(value) => {
                let text = mark_lower_bound(scale.format(value), is_lower_bound);
                mark_partial(text, is_partial)
            }
            None => NO_VALUE.into(),
        });
    }
    row
}

/// The runs whose status is not `ok`, with the reasons.
pub fn unusable_runs_table(summary: &Summary) -> Table {
    reasons_table("Unusable runs", summary, |status| status != RunStatus::Ok)
}

pub fn failed_runs_table(summary: &Summary) -> Table {
    reasons_table("Failed runs", summary, |status| status == RunStatus::Failed)
}

/// The runs that were started and do not count, although the app did not fail. Skipped runs are
/// listed under what is not covered.
pub fn discarded_runs_table(summary: &Summary) -> Table {
    reasons_table("Runs that do not count", summary, |status| {
        matches!(status, RunStatus::Excluded | RunStatus::Interrupted)
    })
}

fn reasons_table(title: &str, summary: &Summary, is_listed: fn(RunStatus) -> bool) -> Table {
    let mut rows = Vec::new();
    for run in &summary.runs {
        if is_listed(run.status) && rows.len() < MAX_LISTED_RUNS {
            rows.push(vec![
                run.case.qualify(&run.id),
                run.status.to_string(),
                run.reason.clone().unwrap_or_default(),
            ]);
        }
    }
    Table::new(title, &["Run", "Status", "Reason"], rows).ending_in_sentences()
}

/// One sentence for each distinct note, which says which runs have it.
pub fn run_notes(summary: &Summary) -> Vec<String> {
    let mut run_ids_by_note: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for run in &summary.runs {
        for note in &run.notes {
            run_ids_by_note.entry(note).or_default().push(&run.id);
        }
    }
    let mut sentences = Vec::new();
    if summary.runs.len() > MAX_LISTED_RUNS {
        sentences.push(format!(
            "A table lists at most {MAX_LISTED_RUNS} of the {} runs. All of them were judged, and \
            `--format csv` lists them all.",
            summary.runs.len()
        ));
    }
    for (note, mut run_ids) in run_ids_by_note {
        run_ids.dedup();
        if run_ids.len() > MAX_RUN_IDS_IN_NOTE {
            sentences.push(format!("In {} runs, {note}.", run_ids.len()));
        } else {
            sentences.push(format!("In {}, {note}.", run_ids.join(", ")));
        }
    }
    sentences
}
