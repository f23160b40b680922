//! The forest plot of one arm: the change in each main metric, with its confidence interval.

use super::axis::Axis;
use super::chart_data::ChartData;
use super::geometry::{LANE_MIDDLE, Lane, Mark, StripChart};
use crate::analysis::{Comparison, Conclusion};
use crate::report::value_text::format_change_with_interval;
use crate::results::{Case, Metric};
use crate::units::{Scale, Unit};

/// The axis covers at least -10% to +10%, so that a small change looks small.
const MIN_RANGE: [f64; 2] = [-0.1, 0.1];

/// The axis covers at most -100% to +200%, so that one wide interval does not squeeze the others.
/// It goes further only to show the estimate of a gated metric.
const MAX_RANGE: [f64; 2] = [-1.0, 2.0];

/// Returns `None` if no main metric of `arm` was compared.
pub fn changes_chart(data: &ChartData, case: &Case, arm: &str) -> Option<StripChart> {
    let comparisons: Vec<(&Metric, &Comparison)> = data
        .main_metrics
        .iter()
        .filter_map(|&metric| Some((metric, data.index.comparison(metric, case, arm)?)))
        .collect();
    if comparisons.is_empty() {
        return None;
    }
    let axis = change_axis(&comparisons);
    let lanes = comparisons
        .iter()
        .map(|(metric, comparison)| lane(data, axis, metric, comparison));
    Some(StripChart {
        title: case.qualify(&format!("{arm} against {}", data.baseline)),
        ticks: axis.ticks(format_tick),
        lanes: lanes.collect(),
    })
}

fn change_axis(comparisons: &[(&Metric, &Comparison)]) -> Axis {
    let mut values = Vec::from(MIN_RANGE);
    for (_, comparison) in comparisons {
        if let Some(change) = comparison.change {
            // Twice the tolerance leaves room on both sides of its shaded band.
            let reach = 2.0 * comparison.relative_tolerance();
            values.extend([-reach, reach, change]);
            values.extend(comparison.interval.into_iter().flatten());
        }
    }
    let [min, mut max] = MAX_RANGE;
    for (_, comparison) in comparisons {
        if comparison.gated
            && let Some(change) = comparison.change
        {
            max = max.max(change);
        }
    }
    Axis::covering(values.into_iter().map(|value| value.clamp(min, max)))
}

fn format_tick(change: f64) -> String {
    let sign = if change > 0.0 { "+" } else { "" };
    let percentage = Scale::new(&Unit::percent(), 1.0).format_short(change * 100.0);
    format!("{sign}{percentage}")
}

fn lane(data: &ChartData, axis: Axis, metric: &Metric, comparison: &Comparison) -> Lane {
    let badge = comparison.conclusion().keyword();
    let note = format_change_with_interval(comparison, metric);

    // Later marks are drawn on top of earlier ones.
    let mut marks = Vec::new();
    if comparison.change.is_some() {
        let half_width = band_half_width(data, metric, comparison);
        marks.push(Mark::area(axis, [-half_width, half_width], "band", ""));
    }
    marks.push(Mark::Rule {
        x: axis.position(0.0),
        class: "zero".into(),
    });
    if let Some(change) = comparison.change {
        if let Some([low, high]) = comparison.interval {
            marks.push(Mark::Bar {
                from: axis.position(low),
                to: axis.position(high),
                class: format!("interval {badge}"),
            });
        }
        if axis.contains(change) {
            marks.push(Mark::Dot {
                x: axis.position(change),
                y: LANE_MIDDLE,
                class: badge.clone(),
                title: note.clone(),
            });
        }
    }

    let suffix = if comparison.gated { " (gated)" } else { "" };
    Lane {
        label: format!("{}{suffix}", metric.name),
        note,
        badge,
        marks,
    }
}

/// The shaded band shows what the conclusion rests on, which is the drift band or the tolerance.
fn band_half_width(data: &ChartData, metric: &Metric, comparison: &Comparison) -> f64 {
    if let Conclusion::DriftBandOnly(_) = comparison.conclusion()
        && let Some(drift) = data.index.drift(metric, &comparison.case)
    {
        drift.relative_half_width()
    } else {
        comparison.relative_tolerance()
    }
}
