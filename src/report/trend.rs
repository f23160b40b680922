//! A history as a document: where each metric changed, and how it went.

use indexmap::IndexMap;

use super::chart::over_time;
use super::view::NONE;
use super::{Document, Part, Table};
use crate::analysis::{LevelChange, Trend};
use crate::units::{Scale, format_percent_change};

pub fn document(trends: &[Trend], entries: usize) -> Document {
    let mut groups: IndexMap<(usize, String), Vec<&Trend>> = IndexMap::new();
    for trend in trends {
        let since = trend
            .points
            .first()
            .map(|point| &*point.label)
            .unwrap_or_default();
        let title = format!(
            "{}: {} on {}",
            trend.scenario,
            trend.case.qualify(&trend.arm),
            trend.host
        );
        let title = if trend.comparable_set > 0 {
            format!("{title}, since {since}")
        } else {
            title
        };
        groups
            .entry((trend.comparable_set, title))
            .or_default()
            .push(trend);
    }
    let changes = trends.iter().flat_map(|trend| {
        trend.changes.iter().map(move |change| {
            let scale = Scale::new(&trend.metric.unit, change.from.abs().max(change.to.abs()));
            vec![
                change.at.clone(),
                change.after.clone(),
                format!("{}: {}", trend.scenario, trend.case.qualify(&trend.arm)),
                trend.metric.name.clone(),
                format!(
                    "{} to {}",
                    scale.format(change.from),
                    scale.format(change.to)
                ),
                match change.size() {
                    LevelChange::Relative(fraction) => format_percent_change(fraction),
                    LevelChange::Absolute(_) => NONE.into(),
                },
                change.verdict(&trend.metric).to_string(),
            ]
        })
    });
    let changes = Table::new(
        "Change points",
        &["At", "After", "Of", "Metric", "Level", "Change", "Verdict"],
        changes,
    );
    let lead = format!("Entries: {entries}. Change points: {}.", changes.rows.len());
    let parts = groups
        .into_iter()
        .map(|((_, title), trends)| part(title, &trends));
    Document::new(
        "History".into(),
        lead,
        [changes.into()].into_iter().chain(parts),
    )
}

fn part(title: String, trends: &[&Trend]) -> Part {
    let (mut rows, mut plots) = (Vec::new(), Vec::new());
    for trend in trends {
        let Trend { metric, points, .. } = trend;
        let (Some(first), Some(last)) = (points.first(), points.last()) else {
            continue;
        };
        let values: Vec<f64> = points.iter().map(|point| point.value).collect();
        let scale = Scale::new(&metric.unit, last.value);
        let [first, last] = [first, last].map(|point| {
            format!(
                "{}{} ({})",
                if point.lower_bound { "≥ " } else { "" },
                scale.format(point.value),
                point.label
            )
        });
        rows.push(vec![
            metric.name.clone(),
            values.len().to_string(),
            first,
            last,
            sparkline(&values),
        ]);
        let points: Vec<_> = points
            .iter()
            .map(|point| (point.label.clone(), point.value))
            .collect();
        plots.push(over_time(
            metric.name.clone(),
            &metric.unit,
            &points,
            &trend.levels(),
        ));
    }
    Part {
        plots,
        ..Table::new(
            title,
            &["Metric", "Entries", "First", "Latest", "The last 30"],
            rows,
        )
        .into()
    }
}

fn sparkline(values: &[f64]) -> String {
    let values = &values[values.len().saturating_sub(30)..];
    let axis = super::chart::Axis::around(values.iter().copied());
    values
        .iter()
        .filter_map(|value| "▁▂▃▄▅▆▇█".chars().nth((axis.at(*value) * 0.0799) as usize))
        .collect()
}
