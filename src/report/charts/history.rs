//! The plot of one metric over the entries of a history.

use super::axis::{Axis, Tick};
use super::chart_data::ChartData;
use super::geometry::{Plot, PlotAxes};
use crate::results::{Case, Metric};
use crate::units::{Unit, format_value};

// These CSS classes are the colours of the first three arms.
const LEVEL_COLOUR: &str = "arm0";
const ENTRY_COLOUR: &str = "arm1";
const CHANGE_POINT_COLOUR: &str = "arm2";

/// Labels on the x axis would overlap if they were closer than this percentage of its length.
const MIN_LABEL_DISTANCE: f64 = 28.0;

/// This is enough for an abbreviated commit hash or a date.
const MAX_LABEL_CHARACTERS: usize = 10;

/// The entries that the candidate was judged against, followed by the candidate. Returns `None`
/// unless the baseline is a history and both sides have values.
pub fn candidate_against_history_plot(
    data: &ChartData,
    case: &Case,
    metric: &Metric,
) -> Option<Plot> {
    if !data.summary.is_against_history() {
        return None;
    }
    let history = data.index.level(metric, case, data.baseline)?;
    let candidate = data.index.level(metric, case, data.arms.get(1)?)?;
    let candidate_value = candidate.figure(metric);
    let mut points = data.run_values(metric, case, data.baseline);
    let levels = [(0, history.median), (points.len(), candidate_value)];
    points.push(("now", candidate_value));
    let title = case.qualify(&metric.name);
    Some(history_plot(title, &metric.unit, &points, &levels))
}

/// Draws a dot for each of the labelled `points`, and a step line through `levels`. Each level is
/// the index of the point at which it starts, and its value.
pub fn history_plot(
    title: String,
    unit: &Unit,
    points: &[(&str, f64)],
    levels: &[(usize, f64)],
) -> Plot {
    let axes = PlotAxes {
        x: Axis::new(left_edge(0), left_edge(points.len())),
        y: Axis::covering(points.iter().map(|(_, value)| *value)),
    };
    let change_points: Vec<usize> = levels.iter().skip(1).map(|(start, _)| *start).collect();

    let mut steps = Vec::new();
    for (level_index, &(start, value)) in levels.iter().enumerate() {
        let end = change_points.get(level_index).copied();
        let end = end.unwrap_or(points.len());
        steps.extend([[left_edge(start), value], [left_edge(end), value]]);
    }
    let mut marks = vec![axes.line(&steps, LEVEL_COLOUR)];
    for (index, &(label, value)) in points.iter().enumerate() {
        let colour = if change_points.contains(&index) {
            CHANGE_POINT_COLOUR
        } else {
            ENTRY_COLOUR
        };
        let tooltip = format!("{label}: {}", format_value(value, unit));
        marks.push(axes.dot([index as f64, value], colour, tooltip));
    }
    Plot {
        title,
        x_ticks: entry_ticks(axes.x, points, &change_points),
        y_ticks: axes.y.ticks_in_unit(unit),
        marks,
        legend: Vec::new(),
        note: None,
    }
}

/// The x value halfway between the point at `index` and the one before it.
fn left_edge(index: usize) -> f64 {
    index as f64 - 0.5
}

/// Labels the change points, and then the first and the last point, as far as there is room.
fn entry_ticks(axis: Axis, points: &[(&str, f64)], change_points: &[usize]) -> Vec<Tick> {
    let ends = [0, points.len().saturating_sub(1)];
    let mut ticks: Vec<Tick> = Vec::new();
    for &index in change_points.iter().chain(&ends) {
        let Some((label, _)) = points.get(index) else {
            continue;
        };
        let position = axis.position(index as f64);
        let has_room = ticks
            .iter()
            .all(|tick| (tick.position - position).abs() > MIN_LABEL_DISTANCE);
        if has_room {
            let label = label.chars().take(MAX_LABEL_CHARACTERS).collect();
            ticks.push(Tick { position, label });
        }
    }
    ticks
}
