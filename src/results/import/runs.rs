//! Turns imported rows into the runs and metrics that analysis works on.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::case_labels::case_of;
use super::row::{Import, ImportedRow, RowStatus, UnreadableResult};
use crate::results::{Better, Case, Metric, Reading, RunRecord, RunStatus};

/// One side of a comparison of another tool's files.
pub struct ImportedRuns {
    /// One run for each row. A run's round is its position among the rows of its case.
    pub runs: Vec<RunRecord>,
    pub metrics: Vec<Metric>,
    /// The names of the metrics whose `better` was guessed from the name.
    pub guessed_directions: HashSet<String>,
    pub unreadable: Vec<UnreadableResult>,
}

impl ImportedRuns {
    /// The labels in `case_labels` identify a row's case. The first row that has a metric defines
    /// it.
    pub(super) fn new(import: Import, case_labels: &[&str]) -> Self {
        let mut runs = Vec::with_capacity(import.rows.len());
        let mut metrics: IndexMap<String, Metric> = IndexMap::new();
        let mut guessed_directions = HashSet::new();
        let mut rounds_by_case: HashMap<Case, u32> = HashMap::new();
        for (row, number) in import.rows.into_iter().zip(1..) {
            let case = case_of(&row, case_labels);
            let round = rounds_by_case.entry(case.clone()).or_default();
            *round += 1;
            runs.push(run_from_row(&row, number, case, *round));
            for value in &row.values {
                let name = &value.metric.name;
                if metrics.contains_key(name) {
                    continue;
                }
                metrics.insert(name.clone(), Metric::clone(&value.metric));
                if value.direction_is_guessed {
                    guessed_directions.insert(name.clone());
                }
            }
        }
        mark_partly_skipped_cases(&mut runs);
        Self {
            runs,
            metrics: metrics.into_values().collect(),
            guessed_directions,
            unreadable: import.unreadable,
        }
    }

    /// Takes over the metrics that only the `other` side has, and what its file states about the
    /// rest, as a Go file's `Unit` lines do. If the two state opposite directions, neither counts.
    pub(super) fn adopt_definitions(&mut self, other: &Self) {
        for theirs in &other.metrics {
            let mut metrics = self.metrics.iter_mut();
            let Some(metric) = metrics.find(|metric| metric.name == theirs.name) else {
                self.metrics.push(theirs.clone());
                let guessed_name = other.guessed_directions.get(&theirs.name);
                self.guessed_directions.extend(guessed_name.cloned());
                continue;
            };
            metric.deterministic |= theirs.deterministic;
            if other.guessed_directions.contains(&metric.name) {
                continue;
            }
            if self.guessed_directions.remove(&metric.name) {
                metric.better = theirs.better;
            } else if metric.better != theirs.better {
                metric.better = Better::Neither;
                self.guessed_directions.insert(metric.name.clone());
            }
        }
    }

    /// The metrics as a report lists them: where a direction is a guess, the source says so.
    pub fn annotated_metrics(&self) -> Vec<Metric> {
        let mut metrics = self.metrics.clone();
        for metric in &mut metrics {
            if self.guessed_directions.contains(&metric.name) {
                metric.source += match metric.better {
                    Better::Higher => "; by its name, higher is taken to be better",
                    Better::Lower => "; by its name, lower is taken to be better",
                    Better::Neither => "; it is not known which direction is better",
                };
            }
        }
        metrics
    }
}

/// `number` is the row's position in its file, from 1.
fn run_from_row(row: &ImportedRow, number: usize, case: Case, round: u32) -> RunRecord {
    let (status, remark) = match &row.status {
        RowStatus::Measured => (RunStatus::Ok, None),
        RowStatus::Failed(remark) => (RunStatus::Failed, Some(remark)),
        RowStatus::Skipped(remark) => (RunStatus::Skipped, Some(remark)),
    };
    let mut run = RunRecord::new(format!("{number:03}"), "imported", case, round, status);
    run.reason = remark.map(ToString::to_string);
    if status != RunStatus::Skipped {
        run.readings.metrics.reserve_exact(row.values.len());
        for value in &row.values {
            let name = value.metric.name.clone();
            run.readings.insert(name, value.reading.clone());
        }
    }
    run
}

/// A case that is skipped altogether is listed as not covered. If only some of its runs are, they
/// become runs whose metrics are absent, so that no gate passes on the others alone.
fn mark_partly_skipped_cases(runs: &mut [RunRecord]) {
    if runs.iter().all(|run| run.status != RunStatus::Skipped) {
        return;
    }
    let mut metrics_by_case: HashMap<Case, IndexSet<String>> = HashMap::new();
    for run in runs.iter().filter(|run| run.status == RunStatus::Ok) {
        let names = metrics_by_case.entry(run.case.clone()).or_default();
        names.extend(run.readings.metrics.keys().cloned());
    }
    for run in runs {
        if run.status == RunStatus::Skipped
            && let Some(names) = metrics_by_case.get(&run.case)
        {
            let remark = run.reason.take().unwrap_or_default();
            let reading = Reading::absent(format!("the run was skipped: {remark}"));
            run.readings = names.iter().map(|name| (name, reading.clone())).collect();
            run.status = RunStatus::Ok;
        }
    }
}
