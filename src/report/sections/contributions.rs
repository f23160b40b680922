//! Says in which processes and threads each metric got worse: in a table, and in one sentence.

use std::collections::HashSet;

use crate::analysis::{Contribution, Presence, Summary};
use crate::report::regressions::{FailedGates, MetricComparison};
use crate::report::summary_index::metric_named;
use crate::report::table::Table;
use crate::report::value_text::process_name;
use crate::results::{Metric, ThreadRow};
use crate::units::Scale;

/// A part with at least this share is said to have all of the change.
const ALL_SHARE: f64 = 0.9;
/// What the named processes leave unexplained gets a row from this share on.
const MIN_REST_SHARE: f64 = 0.02;
const MAX_SENTENCES: usize = 5;

/// The comparisons that have contributions: those of failed gates, then the other gated ones, then
/// the other main metrics. A detail that has regressed follows if it points to another place.
fn explained_comparisons(summary: &Summary) -> Vec<MetricComparison<'_>> {
    let failed = FailedGates::new(summary);
    let main_metrics = summary.main_metrics();
    let is_main = |metric: &Metric| main_metrics.iter().any(|main| main.name == metric.name);

    let mut explained = Vec::new();
    for comparison in &summary.comparisons {
        if !comparison.contributions.is_empty()
            && let Some(metric) = metric_named(summary, &comparison.metric)
            && (is_main(metric) || comparison.is_regression(metric))
        {
            explained.push((metric, comparison));
        }
    }
    explained.sort_by_key(|(metric, comparison)| {
        let has_failed = failed.include(comparison);
        (!has_failed, !comparison.gated, !is_main(metric))
    });

    let mut named_places = HashSet::new();
    let mut distinct = Vec::new();
    for (metric, comparison) in explained {
        let process = &comparison.contributions[0];
        let thread = process.threads.first().map(|thread| &thread.name);
        let is_new_place =
            named_places.insert((&comparison.case, &comparison.arm, &process.name, thread));
        if is_new_place || is_main(metric) {
            distinct.push((metric, comparison));
        }
    }
    distinct
}

/// For example: "wakeups of candidate: +2.0/s, all in `worker.py scheduler`, in the new thread
/// `health-check`."
pub fn process_sentences(summary: &Summary) -> Vec<String> {
    let mut sentences = Vec::new();
    for (metric, comparison) in explained_comparisons(summary) {
        let top = &comparison.contributions[0];
        if top.share <= 0.0 {
            continue;
        }
        let change = Scale::new(&metric.unit, comparison.difference);
        let mut sentence = format!(
            "{} of {}: {}, {} in {}",
            metric.name,
            comparison.case.qualify(&comparison.arm),
            change.format_difference(comparison.difference),
            describe_share(top.share),
            describe_process(top)
        );
        if let Some(thread) = top.threads.first().filter(|thread| thread.share > 0.0) {
            let share = if thread.share >= ALL_SHARE * top.share {
                String::new()
            } else {
                describe_share(thread.share) + " "
            };
            sentence += &format!(", {share}in {}", describe_thread(thread));
        }
        sentences.push(sentence + ".");
    }
    sentences.truncate(MAX_SENTENCES);
    sentences
}

fn describe_share(share: f64) -> String {
    if share >= ALL_SHARE {
        return "all".into();
    }
    percent(share)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn describe_process(process: &Contribution) -> String {
    match (process.name.as_deref().map(process_name), process.presence) {
        (None, _) => "processes that were too short-lived to be named".into(),
        (Some(name), Presence::New) => format!("the new process `{name}`"),
        (Some(name), _) => format!("`{name}`"),
    }
}

fn describe_thread(thread: &Contribution) -> String {
    let new = if thread.presence == Presence::New {
        "new "
    } else {
        ""
    };
    match thread.name.as_deref().unwrap_or_default() {
        ThreadRow::MAIN => "the main thread".into(),
        ThreadRow::UNNAMED => format!("{new}threads that have no name"),
        name => format!("the {new}thread `{name}`"),
    }
}

/// One table for each metric, case and arm that got worse.
pub fn contribution_tables(summary: &Summary) -> Vec<Table> {
    let mut tables = Vec::new();
    for (metric, comparison) in explained_comparisons(summary) {
        let mut rows = Vec::new();
        let mut rest = comparison.difference;
        for process in &comparison.contributions {
            rows.push(row(metric, label(process), String::new(), process));
            for thread in &process.threads {
                rows.push(row(metric, String::new(), label(thread), thread));
            }
            rest -= process.change;
        }
        let rest_share = rest / comparison.difference;
        if rest_share.abs() >= MIN_REST_SHARE {
            let mut cells = vec![String::new(); 4];
            cells[0] = "(others, and noise)".into();
            cells.extend([
                Scale::new(&metric.unit, rest).format_difference(rest),
                percent(rest_share),
            ]);
            rows.push(cells);
        }
        let title = format!(
            "{} of {}",
            metric.name,
            comparison.case.qualify(&comparison.arm)
        );
        let header = [
            "Process",
            "Thread",
            &comparison.baseline,
            &comparison.arm,
            "Change",
            "Share",
        ];
        tables.push(Table::new(title, &header, rows).without_empty_columns());
    }
    tables
}

fn label(part: &Contribution) -> String {
    let name = part
        .name
        .as_deref()
        .map_or("(not attributed)", process_name);
    match part.presence {
        Presence::Both => name.into(),
        Presence::New => format!("{name} (new)"),
        Presence::Vanished => format!("{name} (vanished)"),
    }
}

fn row(metric: &Metric, process: String, thread: String, part: &Contribution) -> Vec<String> {
    let level = Scale::new(&metric.unit, part.baseline.abs().max(part.candidate.abs()));
    vec![
        process,
        thread,
        level.format(part.baseline),
        level.format(part.candidate),
        Scale::new(&metric.unit, part.change).format_difference(part.change),
        percent(part.share),
    ]
}
