//! Turns imported rows into the runs and metrics that analysis works on.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::row::ImportedRow;
use crate::results::{Better, Case, Metric, Reading, RunRecord, RunStatus};

/// One side of a comparison of another tool's files.
pub struct ImportedRuns {
    /// One run for each row. A run's round is its position among the rows of its case.
    pub runs: Vec<RunRecord>,
    pub metrics: Vec<Metric>,
    /// The names of the metrics whose `better` was guessed from the name.
    pub guessed_directions: HashSet<String>,
}

impl ImportedRuns {
    /// The labels in `case_labels` identify a row's case. The first row that has a metric defines
    /// it.
    pub(super) fn from_rows(rows: &[ImportedRow], case_labels: &[&str]) -> Self {
        let mut runs = Vec::new();
        let mut metrics: IndexMap<&str, Metric> = IndexMap::new();
        let mut guessed_directions = HashSet::new();
        let mut rounds_by_case: HashMap<Case, u32> = HashMap::new();
        for (row, number) in rows.iter().zip(1..) {
            let case = case_of(row, case_labels);
            let round = rounds_by_case.entry(case.clone()).or_default();
            *round += 1;
            runs.push(run_from_row(row, number, case, *round));

            for value in &row.values {
                let name = value.metric.name.as_str();
                if metrics.contains_key(name) {
                    continue;
                }
                metrics.insert(name, value.metric.clone());
                if value.direction_is_guessed {
                    guessed_directions.insert(name.to_owned());
                }
            }
        }
        Self {
            runs,
            metrics: metrics.into_values().collect(),
            guessed_directions,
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
                    Better::Neither => "; its name does not say which direction is better",
                };
            }
        }
        metrics
    }
}

fn case_of(row: &ImportedRow, case_labels: &[&str]) -> Case {
    let mut case = Case::default();
    for &label in case_labels {
        if let Some(value) = row.labels.get(label) {
            case.0.insert(label.into(), value.as_str().into());
        }
    }
    case
}

/// `number` is the row's position in its file, from 1.
fn run_from_row(row: &ImportedRow, number: usize, case: Case, round: u32) -> RunRecord {
    let status = match row.failure {
        Some(_) => RunStatus::Failed,
        None => RunStatus::Ok,
    };
    let readings = row
        .values
        .iter()
        .map(|value| (&value.metric.name, Reading::Exact(value.value)));
    RunRecord {
        reason: row.failure.clone(),
        readings: readings.collect(),
        ..RunRecord::new(format!("{number:03}"), "imported", case, round, status)
    }
}
