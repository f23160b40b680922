//! The sentences that open a report: what decided the outcome, and which main metrics changed.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::analysis::{Band, ChangeSide, Comparison, Conclusion, Design, Summary, Verdict};
use crate::report::regressions::{MetricComparison, regressions};
use crate::report::value_text::{format_change, short_list, side_words};
use crate::results::Metric;

/// A longer list of metrics or of arms ends in "and N more".
const MAX_LISTED_METRICS: usize = 4;
const MAX_LISTED_ARMS: usize = 6;
/// With more changes than this in several arms, the sentence counts them. The tables name them.
const MAX_NAMED_CHANGES: usize = 8;

/// For example: "the gate cpu failed. Compared with baseline, candidate is worse in cpu (+31.0%)."
pub fn headline(design: &Design, summary: &Summary) -> String {
    let mut sentences = vec![format!("{}.", summary.reason)];
    if let Some(first) = summary.comparisons.first() {
        sentences.extend(describe_changes(summary, &first.baseline));
    }
    sentences.extend(describe_regressed_details(design, summary));
    sentences.join(" ")
}

/// Names the arms that are worse only outside the main metrics, which would otherwise look fine.
fn describe_regressed_details(design: &Design, summary: &Summary) -> Option<String> {
    let main = main_comparisons(summary);
    let main_names: HashSet<&String> = main.iter().map(|(metric, _)| &metric.name).collect();
    let worse_arms: HashSet<_> = main
        .iter()
        .filter(|(_, comparison)| comparison.verdict == Verdict::Worse)
        .map(|(_, comparison)| (&comparison.case, &comparison.arm))
        .collect();
    let mut details = regressions(design, summary);
    details.retain(|(metric, comparison)| {
        !main_names.contains(&metric.name)
            && !worse_arms.contains(&(&comparison.case, &comparison.arm))
    });
    let changes = list_changes(
        &details,
        |comparison| comparison.verdict == Verdict::Worse,
        verdict_word,
    )?;
    Some(format!("Outside the main metrics, {changes}."))
}

fn describe_changes(summary: &Summary, baseline: &str) -> Vec<String> {
    let comparisons = main_comparisons(summary);
    let mut sentences = Vec::new();
    let significant = list_changes(&comparisons, has_significant_change, verdict_word);
    let outside = list_changes(&comparisons, is_only_outside_band, |side| {
        format!("on the {}", side_words(side))
    });
    let fewest_untested_runs = fewest_untested_runs(&comparisons);

    if let Some(changes) = &significant {
        sentences.push(format!("Compared with {baseline}, {changes}."));
    } else if fewest_untested_runs.is_none() {
        sentences.push(format!(
            "No main metric was shown to be better or worse than in {baseline}."
        ));
    }
    match (outside, fewest_untested_runs) {
        (Some(changes), Some(_)) => sentences.push(format!("Outside the drift band, {changes}.")),
        (Some(changes), None) => sentences.push(format!(
            "Outside the drift band, but not statistically significant: {changes}."
        )),
        (None, Some(_)) if significant.is_none() => {
            sentences.push("No arm was found outside the drift band of a main metric.".into());
        }
        (None, _) => {}
    }
    if let Some(count) = fewest_untested_runs {
        let runs = if count == 1 { "run" } else { "runs" };
        sentences.push(format!(
            "With {count} {runs} per arm, the drift band is no test: a change may be noise."
        ));
    }
    sentences
}

fn main_comparisons(summary: &Summary) -> Vec<MetricComparison<'_>> {
    let main_metrics: HashMap<&String, &Metric> = summary
        .main_metrics()
        .into_iter()
        .map(|metric| (&metric.name, metric))
        .collect();
    let comparisons = summary.comparisons.iter();
    comparisons
        .filter_map(|comparison| Some((*main_metrics.get(&comparison.metric)?, comparison)))
        .collect()
}

/// The fewest runs of any arm that has only the drift band to go by. `None` if no arm is like that.
fn fewest_untested_runs(comparisons: &[MetricComparison]) -> Option<usize> {
    comparisons
        .iter()
        .filter(|(_, comparison)| matches!(comparison.conclusion(), Conclusion::DriftBandOnly(_)))
        .flat_map(|(_, comparison)| comparison.n)
        .min()
}

fn has_significant_change(comparison: &Comparison) -> bool {
    matches!(comparison.verdict, Verdict::Better | Verdict::Worse)
}

fn is_only_outside_band(comparison: &Comparison) -> bool {
    comparison.band == Some(Band::Outside) && !has_significant_change(comparison)
}

fn verdict_word(side: ChangeSide) -> String {
    match side {
        ChangeSide::Better => Verdict::Better.to_string(),
        ChangeSide::Worse => Verdict::Worse.to_string(),
    }
}

/// The comparisons that `is_listed` selects, as in "fast is worse in rss (+9.0%), and better in cpu
/// (-31.0%); slow is worse in cpu (+12.0%)". Returns `None` if there are none.
fn list_changes(
    comparisons: &[MetricComparison],
    is_listed: fn(&Comparison) -> bool,
    describe_side: fn(ChangeSide) -> String,
) -> Option<String> {
    let mut by_arm: IndexMap<String, Vec<MetricComparison>> = IndexMap::new();
    for &(metric, comparison) in comparisons {
        if is_listed(comparison) {
            let arm = comparison.case.qualify(&comparison.arm);
            by_arm.entry(arm).or_default().push((metric, comparison));
        }
    }
    if by_arm.is_empty() {
        return None;
    }

    // The arms that got worse come first, so that "and N more" does not hide them.
    by_arm.sort_by_cached_key(|_, changes| metrics_on_side(changes, ChangeSide::Worse).is_empty());
    let change_count: usize = by_arm.values().map(Vec::len).sum();
    let counts_only = by_arm.len() > 1 && change_count > MAX_NAMED_CHANGES;

    let mut clauses = Vec::new();
    for (arm, changes) in by_arm {
        let mut phrases = Vec::new();
        for side in [ChangeSide::Worse, ChangeSide::Better] {
            let metrics = metrics_on_side(&changes, side);
            let listed = match metrics.len() {
                0 => continue,
                1 if counts_only => "1 metric".into(),
                count if counts_only => format!("{count} metrics"),
                _ => short_list(&metrics, ", ", MAX_LISTED_METRICS),
            };
            phrases.push(format!("{} in {listed}", describe_side(side)));
        }
        clauses.push(format!("{arm} is {}", phrases.join(", and ")));
    }
    Some(short_list(&clauses, "; ", MAX_LISTED_ARMS))
}

/// Each as in "cpu (+31.0%)".
fn metrics_on_side(changes: &[MetricComparison], side: ChangeSide) -> Vec<String> {
    changes
        .iter()
        .filter(|(metric, comparison)| comparison.side(metric) == side)
        .map(|(metric, comparison)| {
            format!("{} ({})", metric.name, format_change(comparison, metric))
        })
        .collect()
}
