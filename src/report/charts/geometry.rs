//! The two layouts of a chart, and the marks that are drawn in them. Templates read the serialized
//! fields by name, so those names must not change.

use serde::Serialize;

use super::axis::{Axis, Tick, min_and_max};
use crate::units::Unit;

/// The number of colours that `style.css` has for arms other than the baseline.
const CANDIDATE_COLOURS: usize = 7;

/// The `y` of a mark that is in the middle of its lane.
pub const LANE_MIDDLE: f64 = 50.0;

/// A chart of rows that share one x axis.
#[derive(Debug, Serialize)]
pub struct StripChart {
    pub title: String,
    pub ticks: Vec<Tick>,
    pub lanes: Vec<Lane>,
}

/// One row of a [`StripChart`].
#[derive(Debug, Default, Serialize)]
pub struct Lane {
    /// The text on the left.
    pub label: String,
    /// The text on the right.
    pub note: String,
    /// A verdict that follows the note. It may be empty.
    pub badge: String,
    pub marks: Vec<Mark>,
}

/// A chart with an x and a y axis.
#[derive(Debug, Serialize)]
pub struct Plot {
    pub title: String,
    #[serde(rename = "x")]
    pub x_ticks: Vec<Tick>,
    #[serde(rename = "y")]
    pub y_ticks: Vec<Tick>,
    pub marks: Vec<Mark>,
    /// Pairs of a colour's CSS class and what the colour stands for.
    pub legend: Vec<(String, String)>,
    /// A sentence below the chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The dots of one arm, which a line joins.
pub struct Curve {
    arm: String,
    /// The position and the tooltip of each.
    pub dots: Vec<([f64; 2], String)>,
}

impl Curve {
    pub fn new(arm: &str) -> Self {
        Self {
            arm: arm.into(),
            dots: Vec::new(),
        }
    }
}

impl Plot {
    /// A plot whose axes start at zero. Returns `None` if no curve has a dot.
    pub fn of_curves(
        title: String,
        curves: Vec<Curve>,
        x_unit: &Unit,
        y_unit: &Unit,
    ) -> Option<Self> {
        let dots = curves.iter().flat_map(|curve| &curve.dots);
        let positions: Vec<[f64; 2]> = dots.map(|(position, _)| *position).collect();
        if positions.is_empty() {
            return None;
        }
        let axes = PlotAxes {
            x: Axis::covering(positions.iter().map(|[x, _]| *x).chain([0.0])),
            y: Axis::covering(positions.iter().map(|[_, y]| *y).chain([0.0])),
        };
        let mut marks = Vec::new();
        let mut legend = Vec::new();
        for (arm_index, curve) in curves.into_iter().enumerate() {
            let colour = arm_colour(arm_index);
            let line: Vec<[f64; 2]> = curve.dots.iter().map(|(position, _)| *position).collect();
            marks.push(axes.line(&line, &colour));
            for (position, tooltip) in curve.dots {
                marks.push(axes.dot(position, &colour, tooltip));
            }
            legend.push((colour, curve.arm));
        }
        Some(Self {
            title,
            x_ticks: axes.x.ticks_in_unit(x_unit),
            y_ticks: axes.y.ticks_in_unit(y_unit),
            marks,
            legend,
            note: None,
        })
    }
}

/// One shape. `class` is a CSS class that gives it its colour, and `y` counts down from the top, as
/// it does in SVG.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Mark {
    /// A shaded range of the x axis, at full height.
    Area {
        from: f64,
        to: f64,
        class: String,
        label: String,
    },
    /// A vertical line at full height.
    Rule { x: f64, class: String },
    /// A horizontal bar in the middle of a lane.
    Bar { from: f64, to: f64, class: String },
    /// A point, whose `title` is its tooltip.
    Dot {
        x: f64,
        y: f64,
        class: String,
        title: String,
    },
    /// An SVG polyline.
    Line { points: String, class: String },
}

impl Mark {
    pub fn area(axis: Axis, [from, to]: [f64; 2], class: &str, label: &str) -> Self {
        Self::Area {
            from: axis.position(from),
            to: axis.position(to),
            class: class.into(),
            label: label.into(),
        }
    }
}

/// The two axes of a [`Plot`], which place its marks.
#[derive(Clone, Copy)]
pub struct PlotAxes {
    pub x: Axis,
    pub y: Axis,
}

impl PlotAxes {
    pub fn dot(self, point: [f64; 2], class: &str, title: String) -> Mark {
        let [x, y] = self.position(point);
        Mark::Dot {
            x,
            y,
            class: class.into(),
            title,
        }
    }

    /// A line through `points`. Where consecutive points have the same x position, only the highest
    /// and the lowest are kept, which limits the size of the file without hiding a spike.
    pub fn line(self, points: &[[f64; 2]], class: &str) -> Mark {
        let positions: Vec<[f64; 2]> = points.iter().map(|point| self.position(*point)).collect();
        let mut vertices = Vec::new();
        for column in positions.chunk_by(|[x1, _], [x2, _]| x1 == x2) {
            let [x, first] = column[0];
            let [top, bottom] = min_and_max(column.iter().map(|[_, y]| *y)).unwrap_or_default();
            let rises = column.last().is_some_and(|[_, last]| *last < first);
            let (start, end) = if rises { (bottom, top) } else { (top, bottom) };
            vertices.push(format!("{x},{start}"));
            if column.len() > 1 {
                vertices.push(format!("{x},{end}"));
            }
        }
        Mark::Line {
            points: vertices.join(" "),
            class: class.into(),
        }
    }

    fn position(self, [x, y]: [f64; 2]) -> [f64; 2] {
        // The subtraction is done in tenths, so that the result has one decimal again.
        let from_top = (1000.0 - self.y.position(y) * 10.0).round() / 10.0;
        [self.x.position(x), from_top]
    }
}

/// The CSS class of the colour of an arm. The baseline has index 0, and it alone is grey.
pub fn arm_colour(arm_index: usize) -> String {
    match arm_index {
        0 => "arm0".into(),
        _ => format!("arm{}", (arm_index - 1) % CANDIDATE_COLOURS + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_turns_straight_up_is_drawn_from_the_bottom() {
        let axis = Axis::covering([0.0, 1.0]);
        let axes = PlotAxes { x: axis, y: axis };
        let curve = [[0.0, 0.0], [1.0, 0.1], [1.0, 1.0]];
        let Mark::Line { points, .. } = axes.line(&curve, "arm0") else {
            panic!("not a line");
        };
        let expected = curve
            .map(|point| axes.position(point))
            .map(|[x, y]| format!("{x},{y}"));
        assert_eq!(points, expected.join(" "));
    }
}
