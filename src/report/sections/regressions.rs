//! The tables of what got worse without failing a gate. They are never collapsed, so `headline`
//! cannot hide a regression.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::sweep::is_sweep_of_settings;
use crate::analysis::{Band, ChangeSide, Comparison, Conclusion, Design, Summary};
use crate::report::regressions::{
    FailedGates, MetricComparison, candidates_comparisons, regressions,
};
use crate::report::summary_index::SummaryIndex;
use crate::report::table::{NO_VALUE, Table};
use crate::report::value_text::{
    format_change, format_change_with_interval, format_conclusion, format_level, short_list,
};
use crate::results::Metric;
use crate::units::Scale;

const TITLE: &str = "Worse, without failing a gate";

/// With one run per arm, noise alone puts dozens of metrics outside the drift band.
const MAX_LISTED_UNTESTED: usize = 6;

/// Every significant regression that the table of gates does not already show as a failure.
pub fn regressions_table(design: &Design, summary: &Summary, index: &SummaryIndex) -> Table {
    let failed = FailedGates::new(summary);
    let mut listed = without_repeats(summary, regressions(design, summary));
    listed.retain(|(_, comparison)| !failed.include(comparison));
    listed.sort_by_key(|(metric, _)| metric.detail);
    let listed = fold_statistics(summary, listed);
    if is_sweep_of_settings(design) {
        return table_by_arm(TITLE, &listed, usize::MAX);
    }
    let rows = listed.iter().map(|change| row(change, index));
    let header = ["Metric", "Arm", "Baseline", "Value", "Change", "Verdict"];
    Table::new(TITLE, &header, rows).with_badge_column(5)
}

/// Leaves out a statistic that has the same values as its metric, as `score.max` has if each run
/// gives one score.
fn without_repeats<'a>(
    summary: &Summary,
    mut changes: Vec<MetricComparison<'a>>,
) -> Vec<MetricComparison<'a>> {
    let names = metric_names(summary);
    let mut medians = HashMap::new();
    for &(metric, comparison) in &changes {
        let key = (metric.name.as_str(), &comparison.case, &comparison.arm);
        medians.insert(key, comparison.medians);
    }
    changes.retain(|&(metric, comparison)| {
        let Some(base) = base_name(metric, &names) else {
            return true;
        };
        medians.get(&(base, &comparison.case, &comparison.arm)) != Some(&comparison.medians)
    });
    changes
}

/// A change that is listed, and that may stand for others of the same metric.
struct ListedChange<'a> {
    metric: &'a Metric,
    comparison: &'a Comparison,
    /// The number of statistics that changed less, and are not listed.
    others: usize,
}

impl ListedChange<'_> {
    fn name(&self) -> String {
        match self.others {
            0 => self.metric.name.clone(),
            others => format!("{} and {others} like it", self.metric.name),
        }
    }
}

/// A slower request worsens dozens of statistics, such as `ttft.p95.512`. Of those that are details
/// of one metric, only the one that changed most is listed.
fn fold_statistics<'a>(
    summary: &Summary,
    changes: Vec<MetricComparison<'a>>,
) -> Vec<ListedChange<'a>> {
    let names = metric_names(summary);
    let mut listed: IndexMap<_, ListedChange> = IndexMap::new();
    for (metric, comparison) in changes {
        let group = match base_name(metric, &names) {
            Some(base) if metric.detail => format!("{base}.*"),
            _ => metric.name.clone(),
        };
        let key = (group, &comparison.case, &comparison.arm);
        let mut change = ListedChange {
            metric,
            comparison,
            others: 0,
        };
        if let Some(earlier) = listed.get_mut(&key) {
            earlier.others += 1;
            if size(comparison) <= size(earlier.comparison) {
                continue;
            }
            change.others = earlier.others;
        }
        listed.insert(key, change);
    }
    listed.into_values().collect()
}

fn metric_names(summary: &Summary) -> HashSet<&str> {
    let metrics = summary.provenance.metrics.iter();
    metrics.map(|metric| metric.name.as_str()).collect()
}

/// The metric that `metric` is a statistic of, as `ttft.p95.512` is of `ttft`.
fn base_name<'a>(metric: &'a Metric, names: &HashSet<&str>) -> Option<&'a str> {
    let parent = Metric::parent_name(&metric.name);
    let ancestors = std::iter::successors(parent, |name| Metric::parent_name(name));
    ancestors.filter(|name| names.contains(name)).last()
}

/// A change from zero has no percentage, and counts as the largest.
fn size(comparison: &Comparison) -> f64 {
    comparison.change.map_or(f64::INFINITY, f64::abs)
}

fn row(change: &ListedChange, index: &SummaryIndex) -> Vec<String> {
    let ListedChange {
        metric, comparison, ..
    } = *change;
    let [baseline, value] = comparison.medians;
    let scale = Scale::new(&metric.unit, baseline.abs().max(value.abs()));
    let level_cell = |arm: &str| match index.level(metric, &comparison.case, arm) {
        Some(level) => format_level(level, metric, &scale),
        None => NO_VALUE.into(),
    };
    vec![
        change.name(),
        comparison.case.qualify(&comparison.arm),
        level_cell(&comparison.baseline),
        level_cell(&comparison.arm),
        format_change_with_interval(comparison, metric),
        format_conclusion(comparison, metric),
    ]
}

/// The details that have too few runs for a test, and are on the worse side of the drift band. The
/// tables of a sweep have only the main metrics. Statistics such as a maximum are too noisy to list.
pub fn untested_details_table(design: &Design, summary: &Summary) -> Table {
    let main_metrics = summary.main_metrics();
    let main_names: HashSet<&String> = main_metrics.iter().map(|metric| &metric.name).collect();
    let names = metric_names(summary);
    let mut listed = Vec::new();
    for (metric, comparison) in candidates_comparisons(design, summary) {
        if !main_names.contains(&metric.name)
            && base_name(metric, &names).is_none()
            && comparison.conclusion() == Conclusion::DriftBandOnly(Band::Outside)
            && comparison.side(metric) == ChangeSide::Worse
        {
            listed.push(ListedChange {
                metric,
                comparison,
                others: 0,
            });
        }
    }
    listed.sort_by(|a, b| size(b.comparison).total_cmp(&size(a.comparison)));
    let title = "Other metrics on the worse side of the drift band (no test)";
    table_by_arm(title, &listed, MAX_LISTED_UNTESTED)
}

/// A row for each arm and case, with at most `limit` of its metrics.
fn table_by_arm(title: &str, changes: &[ListedChange], limit: usize) -> Table {
    let mut changes_by_arm: IndexMap<String, Vec<String>> = IndexMap::new();
    for change in changes {
        let ListedChange {
            metric, comparison, ..
        } = *change;
        let arm = comparison.case.qualify(&comparison.arm);
        let text = format!("{} ({})", change.name(), format_change(comparison, metric));
        changes_by_arm.entry(arm).or_default().push(text);
    }
    let mut rows = Vec::new();
    for (arm, changes) in changes_by_arm {
        rows.push(vec![arm, short_list(&changes, ", ", limit)]);
    }
    Table::new(title, &["Arm", "Metrics"], rows)
}
