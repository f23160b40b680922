//! The table of thresholds. A threshold is a derived metric whose value is the maximum over an
//! arm's runs, so the table shows which run gave it, and how it was calculated there.

use crate::analysis::{Level, Summary};
use crate::report::summary_index::SummaryIndex;
use crate::report::table::Table;
use crate::report::value_text::{mark_lower_bound, mark_partial};
use crate::results::{Aggregate, Metric};
use crate::units::format_value;

pub fn thresholds_table(summary: &Summary, index: &SummaryIndex) -> Table {
    let mut rows = Vec::new();
    for metric in &summary.provenance.metrics {
        if metric.aggregate != Aggregate::Max {
            continue;
        }
        for level in &summary.levels {
            if level.metric == metric.name {
                rows.extend(row(metric, level, index));
            }
        }
    }
    let header = ["Metric", "Arm", "Value", "Derivation", "From run"];
    Table::new("Thresholds", &header, rows)
}

/// Returns `None` if the run with the maximum did not record its calculation.
fn row(metric: &Metric, level: &Level, index: &SummaryIndex) -> Option<Vec<String>> {
    let mut runs = index.usable_runs(&level.case, &level.arm).into_iter();
    let max_run = runs.find(|run| run.readings.metrics.get(&metric.name) == Some(&level.max))?;
    let calculation = max_run.workings.get(&metric.name)?;
    Some(vec![
        metric.name.clone(),
        level.case.qualify(&level.arm),
        mark_partial(
            mark_lower_bound(format_value(level.max, &metric.unit), level.lower_bound),
            level.partial,
        ),
        format!("{} = {calculation}", metric.source),
        format!("{}, the maximum of n={}", max_run.id, level.n),
    ])
}
