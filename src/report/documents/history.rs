//! The document of `runner history show`: the change points, and then the trend of each metric.

use indexmap::{IndexMap, IndexSet};

use super::document::{Document, DocumentPart};
use crate::analysis::{EntryChange, LevelChange, MetricChange, Prominence, Trend};
use crate::report::charts::{Plot, history_plot, sparkline};
use crate::report::table::Table;
use crate::report::value_text::{mark_lower_bound, mark_partial};
use crate::units::{Scale, format_percent_change};

/// A sparkline shows this many of the latest entries.
const SPARKLINE_ENTRIES: usize = 30;

/// `changes` are those of `trends`.
pub fn history_document(trends: &[Trend], changes: &[EntryChange], entry_count: usize) -> Document {
    let (detail_changes, main_changes): (Vec<_>, Vec<_>) = changes
        .iter()
        .partition(|change| change.lead.trend.prominence == Prominence::Detail);
    // An entry at which several arms or cases changed has a row for each, but counts once.
    let changed_entries: IndexSet<_> = main_changes
        .iter()
        .map(|change| (&change.lead.trend.scenario, change.lead.started()))
        .collect();
    let lead = format!(
        "Entries: {entry_count}. Change points: {}.",
        changed_entries.len()
    );

    // Two comparable sets can have the same title, if their first entries are of the same commit.
    let mut groups: IndexMap<(usize, String), Vec<&Trend>> = IndexMap::new();
    for trend in trends {
        let key = (trend.comparable_set, group_title(trend));
        groups.entry(key).or_default().push(trend);
    }
    let mut parts = vec![
        DocumentPart::from(changes_table("Change points", &main_changes)),
        DocumentPart::from(changes_table("Changes in details only", &detail_changes)),
    ];
    for ((_, title), group) in groups {
        parts.push(trends_part(title, &group));
    }
    Document::new("History".into(), lead, parts)
}

fn changes_table(title: &str, changes: &[&EntryChange]) -> Table {
    let mut rows = Vec::new();
    for change in changes {
        let MetricChange { trend, point } = change.lead;
        let scale = Scale::new(&trend.metric.unit, point.from.abs().max(point.to.abs()));
        let others: Vec<String> = change.others.iter().map(describe_other_change).collect();
        rows.push(vec![
            point.at.clone(),
            point.after.clone(),
            scenario_and_arm(trend),
            trend.metric.name.clone(),
            format!("{} to {}", scale.format(point.from), scale.format(point.to)),
            format_size(&change.lead),
            change.lead.verdict().to_string(),
            others.join(", "),
        ]);
    }
    let header = [
        "At",
        "After",
        "Arm",
        "Metric",
        "Level",
        "Change",
        "Verdict",
        "Also changed",
    ];
    Table::new(title, &header, rows)
        .with_badge_column(6)
        .without_empty_columns()
}

/// For example: "rss (+12.0%, worse)".
fn describe_other_change(change: &MetricChange) -> String {
    format!(
        "{} ({}, {})",
        change.trend.metric.name,
        format_size(change),
        change.verdict()
    )
}

fn format_size(change: &MetricChange) -> String {
    match change.point.size {
        LevelChange::Relative(fraction) => format_percent_change(fraction),
        LevelChange::Absolute(difference) => {
            Scale::new(&change.trend.metric.unit, difference).format_difference(difference)
        }
    }
}

fn scenario_and_arm(trend: &Trend) -> String {
    format!("{}: {}", trend.scenario, trend.case.qualify(&trend.arm))
}

/// For example: "tray: candidate on ci-1". Each comparable set after the first also names the entry
/// at which it starts.
fn group_title(trend: &Trend) -> String {
    let title = format!("{} on {}", scenario_and_arm(trend), trend.host);
    if trend.comparable_set == 0 {
        return title;
    }
    let first_label = trend.points.first().map_or("", |point| &point.label);
    format!("{title}, since {first_label}")
}

fn trends_part(title: String, trends: &[&Trend]) -> DocumentPart {
    let mut rows = Vec::new();
    let mut plots = Vec::new();
    for trend in trends {
        if let Some(row) = trend_row(trend) {
            rows.push(row);
            plots.push(trend_plot(trend));
        }
    }
    let sparkline_heading = format!("Trend (last {SPARKLINE_ENTRIES})");
    let header = ["Metric", "Entries", "First", "Latest", &sparkline_heading];
    DocumentPart {
        table: Table::new(title, &header, rows),
        items: Vec::new(),
        plots,
    }
}

/// Returns `None` if the trend has no points.
fn trend_row(trend: &Trend) -> Option<Vec<String>> {
    let first = trend.points.first()?;
    let latest = trend.points.last()?;
    let scale = Scale::new(&trend.metric.unit, latest.value);
    let mut row = vec![trend.metric.name.clone(), trend.points.len().to_string()];
    for point in [first, latest] {
        let value = mark_lower_bound(scale.format(point.value), point.lower_bound);
        let value = mark_partial(value, point.partial);
        row.push(format!("{value} ({})", point.label));
    }
    let recent_points = &trend.points[trend.points.len().saturating_sub(SPARKLINE_ENTRIES)..];
    let recent_values: Vec<f64> = recent_points.iter().map(|point| point.value).collect();
    row.push(sparkline(&recent_values));
    Some(row)
}

fn trend_plot(trend: &Trend) -> Plot {
    let points: Vec<(&str, f64)> = trend
        .points
        .iter()
        .map(|point| (point.label.as_str(), point.value))
        .collect();
    let title = trend.metric.name.clone();
    history_plot(title, &trend.metric.unit, &points, &trend.levels())
}
