//! The geometry of charts. Every position is a percentage, so that a chart fits any width and its text stays text.

use serde::Serialize;

use crate::units::{Scale, Unit};

#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
}

#[derive(Debug, Serialize)]
pub struct Tick {
    at: f64,
    label: String,
}

impl Axis {
    /// With a little room at each end, except below zero.
    pub fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = values
            .into_iter()
            .fold((f64::MAX, f64::MIN), |(low, high), value| {
                (low.min(value), high.max(value))
            });
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        // A spread of a thousandth should not fill the chart.
        let room = ((high - low) * 0.06).max(high.abs().max(low.abs()) * 0.01);
        let room = if room > 0.0 { room } else { 1.0 };
        Self {
            low: if low == 0.0 { 0.0 } else { low - room },
            high: high + room,
        }
    }

    /// What lies outside is at the edge.
    pub fn at(self, value: f64) -> f64 {
        let share = (value - self.low) / (self.high - self.low);
        if share.is_nan() {
            0.0
        } else {
            (share.clamp(0.0, 1.0) * 1000.0).round() / 10.0
        }
    }

    pub fn holds(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// At round values, and four at most, which is what a phone has room for.
    pub fn ticks(self, label: impl Fn(f64) -> String) -> Vec<Tick> {
        let least = (self.high - self.low) / 4.0;
        let decade = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 2.5, 5.0]
            .map(|times| times * decade)
            .into_iter()
            .find(|step| *step > least)
            .unwrap_or(10.0 * decade);
        let values = (0..5).map(|index| ((self.low / step).ceil() + f64::from(index)) * step);
        let mut ticks: Vec<Tick> = values
            .filter(|value| self.holds(*value))
            .map(|value| Tick {
                at: self.at(value),
                label: label(value),
            })
            .collect();
        ticks.dedup_by(|a, b| a.label == b.label);
        ticks
    }

    pub fn ticks_in(self, unit: &Unit) -> Vec<Tick> {
        let scale = Scale::new(unit, self.high.abs().max(self.low.abs()));
        let mut ticks = self.ticks(|value| scale.format_short(value));
        // A long unit is written once.
        for tick in ticks
            .iter_mut()
            .rev()
            .skip(1)
            .filter(|_| unit.parts().1.is_some())
        {
            tick.label
                .truncate(tick.label.find(' ').unwrap_or(tick.label.len()));
        }
        ticks
    }
}

/// `class` picks the colour. `y` counts from the top.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Mark {
    /// A stretch of the x axis, from top to bottom.
    Area {
        from: f64,
        to: f64,
        class: String,
        label: String,
    },
    Rule {
        x: f64,
        class: String,
    },
    Bar {
        from: f64,
        to: f64,
        class: String,
    },
    Dot {
        x: f64,
        y: f64,
        class: String,
        title: String,
    },
    Line {
        points: String,
        class: String,
    },
}

impl Mark {
    pub fn area(axis: Axis, [from, to]: [f64; 2], class: &str, label: &str) -> Self {
        Self::Area {
            from: axis.at(from),
            to: axis.at(to),
            class: class.into(),
            label: label.into(),
        }
    }

    pub fn dot(axes: [Axis; 2], [x, y]: [f64; 2], class: &str, title: String) -> Self {
        Self::Dot {
            x: axes[0].at(x),
            y: flipped(axes[1].at(y)),
            class: class.into(),
            title,
        }
    }

    /// Of many points, each thousandth of the width keeps its lowest and its highest.
    pub fn line(axes: [Axis; 2], points: &[[f64; 2]], class: &str) -> Self {
        let placed: Vec<[f64; 2]> = points
            .iter()
            .map(|[x, y]| [axes[0].at(*x), flipped(axes[1].at(*y))])
            .collect();
        let extremes = placed.chunk_by(|a, b| a[0] == b[0]).flat_map(|column| {
            let heights = || column.iter().map(|[_, y]| *y);
            let ends = [
                heights().fold(f64::MAX, f64::min),
                heights().fold(f64::MIN, f64::max),
            ];
            ends.into_iter()
                .take(column.len())
                .map(|y| format!("{},{y}", column[0][0]))
        });
        Self::Line {
            points: extremes.collect::<Vec<_>>().join(" "),
            class: class.into(),
        }
    }
}

fn flipped(at: f64) -> f64 {
    (1000.0 - at * 10.0).round() / 10.0
}

/// The colour of the arm with this index. The baseline's is grey.
pub fn colour(index: usize) -> String {
    format!("arm{}", if index == 0 { 0 } else { (index - 1) % 7 + 1 })
}

/// Rows that share an x axis.
#[derive(Debug, Serialize)]
pub struct Strips {
    pub title: String,
    pub ticks: Vec<Tick>,
    pub lanes: Vec<Lane>,
}

#[derive(Debug, Default, Serialize)]
pub struct Lane {
    pub label: String,
    pub note: String,
    /// A verdict, or nothing.
    pub badge: String,
    pub marks: Vec<Mark>,
}

#[derive(Debug, Serialize)]
pub struct Plot {
    pub title: String,
    pub x: Vec<Tick>,
    pub y: Vec<Tick>,
    pub marks: Vec<Mark>,
    /// Classes and what they stand for.
    pub legend: Vec<(String, String)>,
}

/// Values in their order, with a few of them named on the x axis. `levels` start at an index.
pub fn over_time(
    title: String,
    unit: &Unit,
    points: &[(String, f64)],
    levels: &[(usize, f64)],
) -> Plot {
    let last = points.len() as f64 - 1.0;
    let axes = [
        Axis {
            low: -0.5,
            high: last + 0.5,
        },
        Axis::around(points.iter().map(|(_, value)| *value)),
    ];
    let ends = levels
        .iter()
        .skip(1)
        .map(|(index, _)| *index)
        .chain([points.len()]);
    let steps = levels
        .iter()
        .zip(ends)
        .flat_map(|((start, level), end)| [*start, end].map(|at| [at as f64 - 0.5, *level]));
    let mut marks = vec![Mark::line(axes, &steps.collect::<Vec<_>>(), "arm0")];
    let is_change = |index| levels.iter().skip(1).any(|(start, _)| *start == index);
    marks.extend(points.iter().enumerate().map(|(index, (label, value))| {
        let title = format!("{label}: {}", crate::units::format_value(*value, unit));
        Mark::dot(
            axes,
            [index as f64, *value],
            if is_change(index) { "arm2" } else { "arm1" },
            title,
        )
    }));
    let mut x: Vec<Tick> = Vec::new();
    let named = levels
        .iter()
        .skip(1)
        .map(|(index, _)| *index)
        .chain([0, points.len().saturating_sub(1)]);
    for (index, (label, _)) in named.filter_map(|index| Some((index, points.get(index)?))) {
        let at = axes[0].at(index as f64);
        if x.iter().all(|tick| (tick.at - at).abs() > 28.0) {
            x.push(Tick {
                at,
                label: label.chars().take(10).collect(),
            });
        }
    }
    Plot {
        title,
        x,
        y: axes[1].ticks_in(unit),
        marks,
        legend: Vec::new(),
    }
}
