//! The tables that set one arm beside the baseline, with a row for each metric.

use std::collections::HashSet;

use serde::Serialize;

use crate::analysis::{Comparison, Conclusion, Design, Level, Summary};
use crate::report::summary_index::SummaryIndex;
use crate::report::table::{ABSENT, NO_VALUE, Table};
use crate::report::value_text::{format_change_with_interval, format_conclusion, format_level};
use crate::results::{Aggregate, Case, Metric};
use crate::stats::{MIN_RUNS_FOR_INTERVAL, MeanShift, SIGNIFICANCE_LEVEL};
use crate::units::Scale;

/// The results of one arm against the baseline in one case, or of the only arm. Users' templates
/// read these fields by name.
#[derive(Debug, Serialize)]
pub struct ComparisonTables {
    /// The main metrics.
    pub main: Table,
    /// All the other metrics.
    pub details: Table,
}

pub fn comparison_tables(
    design: &Design,
    summary: &Summary,
    index: &SummaryIndex,
) -> Vec<ComparisonTables> {
    let main_metrics = summary.main_metrics();
    let main_names: HashSet<&String> = main_metrics.iter().map(|metric| &metric.name).collect();
    let mut detail_metrics: Vec<&Metric> = summary.provenance.metrics.iter().collect();
    detail_metrics.retain(|metric| !main_names.contains(&metric.name));

    let mut compared_arms: Vec<Option<&str>> = design.arms.compared().map(Some).collect();
    if compared_arms.is_empty() {
        compared_arms.push(None);
    }

    let change_heading = if !summary.has_tested_comparison() {
        "Change"
    } else if summary.is_against_history() {
        "Change (95% prediction interval)"
    } else {
        "Change (95% CI)"
    };

    let mut all_tables = Vec::new();
    for case in &design.cases {
        for &compared_arm in &compared_arms {
            let columns = ArmColumns {
                index,
                case,
                baseline: &design.arms.baseline,
                compared_arm,
                change_heading,
            };
            let main = columns.table(&main_metrics, AbsentMetrics::Listed);
            let details = columns.table(&detail_metrics, AbsentMetrics::LeftOut);
            if !main.is_empty() || !details.is_empty() {
                all_tables.push(ComparisonTables { main, details });
            }
        }
    }
    all_tables
}

/// Whether a table has a row for a metric that no arm has a value for.
#[derive(Clone, Copy, PartialEq)]
enum AbsentMetrics {
    Listed,
    LeftOut,
}

/// The one or two arms that a table shows, in one case.
struct ArmColumns<'a> {
    index: &'a SummaryIndex<'a>,
    case: &'a Case,
    baseline: &'a str,
    /// `None` if the baseline is the only arm.
    compared_arm: Option<&'a str>,
    change_heading: &'a str,
}

impl ArmColumns<'_> {
    fn arms(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.baseline).chain(self.compared_arm)
    }

    fn table(&self, metrics: &[&Metric], absent: AbsentMetrics) -> Table {
        let subject = match self.compared_arm {
            Some(arm) => format!("{arm} against {}", self.baseline),
            None => self.baseline.to_owned(),
        };
        let mut header = vec!["Metric".to_owned()];
        for arm in self.arms() {
            let run_count = self.index.usable_run_count(self.case, arm);
            header.push(format!("{arm} (n={run_count})"));
        }
        header.extend(["Mean ± 95% CI", self.change_heading, "p", "Verdict"].map(String::from));
        let rows = metrics.iter().filter_map(|metric| self.row(metric, absent));
        let table = Table {
            title: self.case.qualify(&subject),
            badge_column: Some(header.len() - 1),
            header,
            rows: rows.collect(),
            ..Table::default()
        };
        table.without_empty_columns()
    }

    /// Returns `None` if there is nothing to show for `metric`.
    fn row(&self, metric: &Metric, absent: AbsentMetrics) -> Option<Vec<String>> {
        let level_of = |arm| self.index.level(metric, self.case, arm);
        let is_absent = |arm| self.index.is_absent(metric, self.case, arm);
        // The arms share a scale, so that their numbers can be compared at a glance.
        let largest = self
            .arms()
            .filter_map(level_of)
            .map(magnitude)
            .reduce(f64::max);
        if largest.is_none() && (absent == AbsentMetrics::LeftOut || !self.arms().any(is_absent)) {
            return None;
        }
        let scale = Scale::new(&metric.unit, largest.unwrap_or_default());

        let mut row = vec![metric.name.clone()];
        for arm in self.arms() {
            let run_count = self.index.usable_run_count(self.case, arm);
            row.push(match level_of(arm) {
                Some(level) => level_cell(level, metric, &scale, run_count),
                None if is_absent(arm) => ABSENT.into(),
                None => NO_VALUE.into(),
            });
        }
        row.push(self.mean_cell(metric, &scale).unwrap_or(NO_VALUE.into()));
        let comparison = self
            .compared_arm
            .and_then(|arm| self.index.comparison(metric, self.case, arm));
        row.extend(match comparison {
            Some(comparison) => comparison_cells(comparison, metric),
            None => [NO_VALUE; 3].map(String::from),
        });
        Some(row)
    }

    /// The mean of the only arm with its confidence interval, as in "48.2 ms ± 1.31". An arm that is
    /// compared has the interval of its change instead, and incomplete values have no true mean.
    fn mean_cell(&self, metric: &Metric, scale: &Scale) -> Option<String> {
        if self.compared_arm.is_some() || metric.aggregate == Aggregate::Max {
            return None;
        }
        let level = self.index.level(metric, self.case, self.baseline)?;
        if level.lower_bound || level.partial || level.min == level.max {
            return None;
        }
        let runs = self.index.usable_runs(self.case, self.baseline);
        let values = runs
            .iter()
            .filter_map(|run| run.readings.get(&metric.name).value());
        mean_with_margin(&Vec::from_iter(values), scale)
    }
}

/// The margin is in the metric's unit, and comes from Student's t distribution.
fn mean_with_margin(values: &[f64], scale: &Scale) -> Option<String> {
    if values.len() < MIN_RUNS_FOR_INTERVAL {
        return None;
    }
    // A paired test is a one-sample test of its differences.
    let mean = MeanShift::paired(values)?;
    let [_, high] = mean.interval(SIGNIFICANCE_LEVEL);
    let margin = scale.format_number(high - mean.estimate);
    Some(format!("{} ± {margin}", scale.format(mean.estimate)))
}

/// The size by which to choose a unit prefix. A median of zero suggests none, so the maximum is
/// used then.
fn magnitude(level: &Level) -> f64 {
    if level.median == 0.0 {
        level.max.abs()
    } else {
        level.median.abs()
    }
}

/// An arm's value and range, as in "90.4 MB (90.1–90.6)". The number of values follows if some of
/// the arm's usable runs have none.
fn level_cell(level: &Level, metric: &Metric, scale: &Scale, run_count: usize) -> String {
    let mut cell = format_level(level, metric, scale);
    let min = scale.format_number(level.min);
    let max = scale.format_number(level.max);
    if min != max {
        // A dash would be confused with a minus sign.
        let separator = if level.min < 0.0 { " to " } else { "–" };
        cell += &format!(" ({min}{separator}{max})");
    }
    if level.n != run_count {
        cell += &format!(", n={}", level.n);
    }
    cell
}

/// The change, the p-value and the verdict.
fn comparison_cells(comparison: &Comparison, metric: &Metric) -> [String; 3] {
    let conclusion = comparison.conclusion();
    let p_value = match (conclusion, comparison.p) {
        // A conclusion from the drift band does not rest on the test.
        (Conclusion::DriftBandOnly(_), _) | (_, None) => NO_VALUE.into(),
        (_, Some(p)) if p < 0.001 => "<0.001".into(),
        (_, Some(p)) => format!("{p:.3}"),
    };
    [
        format_change_with_interval(comparison, metric),
        p_value,
        format_conclusion(comparison, metric),
    ]
}
