//! The sentences that open a report: what decided the outcome, and which main metrics changed.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::analysis::{Band, Summary, Verdict};
use crate::report::value_text::format_change;
use crate::results::Metric;

/// A longer list of metrics or arms ends in "and N more".
const MAX_LISTED_ITEMS: usize = 4;

type MetricsByName<'a> = HashMap<&'a String, &'a Metric>;

/// For example: "the gate cpu failed. Compared with baseline, candidate is worse in cpu (+31.0%)."
pub fn headline(summary: &Summary) -> String {
    match describe_changes(summary) {
        Some(changes) => format!("{}. {changes}", summary.reason),
        None => format!("{}.", summary.reason),
    }
}

/// Returns `None` if nothing was compared.
fn describe_changes(summary: &Summary) -> Option<String> {
    let baseline = &summary.comparisons.first()?.baseline;
    let main_metrics: MetricsByName = summary
        .main_metrics()
        .into_iter()
        .map(|metric| (&metric.name, metric))
        .collect();
    let clauses: Vec<String> = changes_by_arm(summary, &main_metrics)
        .iter()
        .map(|(arm, changes)| format!("{arm} is {}", changes.describe()))
        .collect();

    let sentence = if !clauses.is_empty() {
        format!("Compared with {baseline}, {}.", short_list(&clauses, "; "))
    } else if !summary.drift.is_empty() {
        describe_drift_bands(summary, &main_metrics)
    } else {
        format!("No main metric was shown to be better or worse than in {baseline}.")
    };
    Some(sentence)
}

/// The metrics that changed in one arm and case, each as in "cpu (+31.0%)".
#[derive(Default)]
struct ChangedMetrics {
    worse: Vec<String>,
    better: Vec<String>,
}

impl ChangedMetrics {
    fn describe(&self) -> String {
        let mut phrases = Vec::new();
        if !self.worse.is_empty() {
            phrases.push(format!("worse in {}", short_list(&self.worse, ", ")));
        }
        if !self.better.is_empty() {
            phrases.push(format!("better in {}", short_list(&self.better, ", ")));
        }
        phrases.join(", and ")
    }
}

/// Each key names an arm with its case. Arms in which nothing changed are left out.
fn changes_by_arm(
    summary: &Summary,
    main_metrics: &MetricsByName,
) -> IndexMap<String, ChangedMetrics> {
    let mut by_arm: IndexMap<String, ChangedMetrics> = IndexMap::new();
    for comparison in &summary.comparisons {
        let Some(metric) = main_metrics.get(&comparison.metric) else {
            continue;
        };
        let arm = comparison.case.qualify(&comparison.arm);
        let list = match comparison.verdict {
            Verdict::Worse => &mut by_arm.entry(arm).or_default().worse,
            Verdict::Better => &mut by_arm.entry(arm).or_default().better,
            Verdict::Same | Verdict::Inconclusive => continue,
        };
        let change = format_change(comparison, metric);
        list.push(format!("{} ({change})", metric.name));
    }
    by_arm
}

fn describe_drift_bands(summary: &Summary, main_metrics: &MetricsByName) -> String {
    let arms_outside: IndexSet<String> = summary
        .comparisons
        .iter()
        .filter(|comparison| comparison.band == Some(Band::Outside))
        .filter(|comparison| main_metrics.contains_key(&comparison.metric))
        .map(|comparison| comparison.case.qualify(&comparison.arm))
        .collect();
    if arms_outside.is_empty() {
        return "Every arm is inside the drift band of every main metric.".into();
    }
    let arms = short_list(&Vec::from_iter(arms_outside), ", ");
    format!("Arms outside the drift band of at least one main metric: {arms}.")
}

fn short_list(items: &[String], separator: &str) -> String {
    if items.len() <= MAX_LISTED_ITEMS {
        return items.join(separator);
    }
    let (listed, others) = items.split_at(MAX_LISTED_ITEMS);
    let listed = listed.join(separator);
    format!("{listed}{separator}and {} more", others.len())
}
