//! The charts of one scenario's report.

use std::collections::HashSet;

use serde::Serialize;

use super::chart::{Axis, Lane, Mark, Plot, Strips, colour, over_time};
use super::comparisons::change;
use super::index::Index;
use super::{breakdown, timeline};
use crate::analysis::{Comparison, Conclusion, Drift, JudgedScenario, ScenarioResults};
use crate::results::{Case, Metric, RunStatus};
use crate::units::{Scale, Unit, format_value};

/// The tables have every case.
const MOST_CASES: usize = 24;

#[derive(Serialize)]
pub struct Pictures {
    changes: Vec<Strips>,
    runs: Vec<Strips>,
    history: Vec<Plot>,
    timelines: Vec<(String, Vec<Plot>)>,
    breakdowns: Vec<Strips>,
    fits: Vec<Plot>,
    /// The cases without charts.
    left_out: usize,
}

struct Painter<'a> {
    judged: &'a JudgedScenario,
    index: Index<'a>,
    metrics: Vec<&'a Metric>,
    arms: Vec<&'a str>,
}

impl Pictures {
    pub fn new(ScenarioResults { judged, folder, .. }: &ScenarioResults) -> Self {
        let JudgedScenario {
            design, summary, ..
        } = judged;
        let painter = Painter {
            judged,
            index: Index::new(summary),
            metrics: summary.main_metrics(),
            arms: design.arms.names(),
        };
        let mut cases = design.cases.clone();
        let left_out = cases.split_off(cases.len().min(MOST_CASES)).len();
        let each = || {
            cases
                .iter()
                .flat_map(|case| painter.metrics.iter().map(move |metric| (case, *metric)))
        };
        let pairs = cases
            .iter()
            .flat_map(|case| painter.arms.iter().skip(1).map(move |arm| (case, *arm)));
        let timelines = cases.iter().filter_map(|case| {
            let plots = timeline::plots(
                summary,
                &painter.index,
                case,
                &painter.arms,
                folder.as_ref()?,
            );
            (!plots.is_empty()).then(|| (case.to_string(), plots))
        });
        Self {
            changes: pairs
                .filter_map(|(case, arm)| painter.changes(case, arm))
                .collect(),
            runs: each()
                .filter_map(|(case, metric)| painter.runs(case, metric))
                .collect(),
            history: each()
                .filter_map(|(case, metric)| painter.history(case, metric))
                .collect(),
            timelines: timelines.collect(),
            breakdowns: breakdown::strips(summary, &painter.arms)
                .into_iter()
                .take(MOST_CASES)
                .collect(),
            fits: cases.iter().flat_map(|case| painter.fits(case)).collect(),
            left_out,
        }
    }
}

impl Painter<'_> {
    /// Each change with its interval, on the band of its tolerance.
    fn changes(&self, case: &Case, arm: &str) -> Option<Strips> {
        let found = self
            .metrics
            .iter()
            .filter_map(|metric| Some((*metric, self.index.comparison(metric, case, arm)?)));
        let found: Vec<(&Metric, &Comparison)> = found.collect();
        let tolerance = Comparison::relative_tolerance;
        let shown = found
            .iter()
            .filter(|(_, found)| found.change.is_some())
            .flat_map(|(_, found)| {
                [-2.0 * tolerance(found), 2.0 * tolerance(found)]
                    .into_iter()
                    .chain(found.change)
                    .chain(found.interval.into_iter().flatten())
            });
        // One wild interval must not squeeze the others into a line.
        let axis = Axis::around(
            shown
                .chain([-0.1, 0.1])
                .map(|change| change.clamp(-1.0, 2.0)),
        );
        let lane = |(metric, found): &(&Metric, &Comparison)| {
            let conclusion = found.conclusion();
            let badge = conclusion.keyword();
            let mut marks = vec![Mark::Rule {
                x: axis.at(0.0),
                class: "zero".into(),
            }];
            if let Some(estimate) = found.change {
                let drift = match conclusion {
                    Conclusion::DriftBandOnly(_) => self.index.drift(metric, case),
                    Conclusion::Tested { .. } | Conclusion::TooFewRuns => None,
                };
                let reach = drift.map_or(tolerance(found), Drift::relative_half_width);
                marks.insert(0, Mark::area(axis, [-reach, reach], "band", ""));
                let bar = |[from, to]: [f64; 2]| Mark::Bar {
                    from: axis.at(from),
                    to: axis.at(to),
                    class: format!("interval {badge}"),
                };
                marks.extend(found.interval.map(bar));
                let dot = Mark::Dot {
                    x: axis.at(estimate),
                    y: 50.0,
                    class: badge.clone(),
                    title: change(found, metric, true),
                };
                marks.extend(axis.holds(estimate).then_some(dot));
            }
            let label = format!(
                "{}{}",
                metric.name,
                if found.gated { " (gated)" } else { "" }
            );
            Lane {
                label,
                note: change(found, metric, true),
                badge,
                marks,
            }
        };
        let percent = Scale::new(&Unit::percent(), 1.0);
        let ticks = axis.ticks(|change| {
            format!(
                "{}{}",
                if change > 0.0 { "+" } else { "" },
                percent.format_short(change * 100.0)
            )
        });
        let title = case.qualify(&format!("{arm} against {}", self.arms[0]));
        (!found.is_empty()).then(|| Strips {
            title,
            ticks,
            lanes: found.iter().map(lane).collect(),
        })
    }

    fn values(&self, case: &Case, metric: &Metric, arm: &str) -> Vec<(String, f64)> {
        let runs = self.index.runs(case, arm).into_iter();
        runs.filter_map(|run| Some((run.id.clone(), *run.readings.metrics.get(&metric.name)?)))
            .collect()
    }

    /// A row for each arm and a dot for each run, on the drift band if there is one.
    fn runs(&self, case: &Case, metric: &Metric) -> Option<Strips> {
        let levels: Vec<_> = self
            .arms
            .iter()
            .map(|arm| self.index.level(metric, case, arm))
            .collect();
        let band = self.index.drift(metric, case).map(|drift| drift.band);
        let ends: Vec<f64> = levels
            .iter()
            .flatten()
            .flat_map(|level| [level.min, level.max])
            .collect();
        let axis = Axis::around(ends.iter().copied().chain(band.into_iter().flatten()));
        let scale = Scale::new(
            &metric.unit,
            levels
                .iter()
                .flatten()
                .map(|level| level.median.abs())
                .reduce(f64::max)?,
        );
        let lane = |(index, arm): (usize, &&str)| {
            let Some(level) = levels[index] else {
                return Lane {
                    label: (*arm).into(),
                    note: "absent".into(),
                    ..Lane::default()
                };
            };
            let mut marks = Vec::from_iter(band.map(|band| Mark::area(axis, band, "band", "")));
            marks.push(Mark::Rule {
                x: axis.at(level.figure(metric)),
                class: colour(index),
            });
            let mut taken = HashSet::new();
            for (number, (id, value)) in self.values(case, metric, arm).into_iter().enumerate() {
                // Staggered, so that equal values can be counted.
                let (x, row) = (axis.at(value), number % 3);
                if level.n <= 200 || taken.insert(((x * 2.0) as u32, row)) {
                    let title = format!("{id}: {}", scale.format(value));
                    marks.push(Mark::Dot {
                        x,
                        y: [50.0, 28.0, 72.0][row],
                        class: colour(index),
                        title,
                    });
                }
            }
            let note = format!(
                "{}{}",
                if level.lower_bound { "≥ " } else { "" },
                scale.format(level.figure(metric))
            );
            Lane {
                label: (*arm).into(),
                note,
                badge: String::new(),
                marks,
            }
        };
        let lanes = self.arms.iter().enumerate().map(lane).collect();
        Some(Strips {
            title: case.qualify(&metric.name),
            ticks: axis.ticks_in(&metric.unit),
            lanes,
        })
    }

    /// The entries that the candidate was judged against, and the candidate.
    fn history(&self, case: &Case, metric: &Metric) -> Option<Plot> {
        if !self.judged.summary.is_against_history() {
            return None;
        }
        let [then, now] =
            [self.arms.first()?, self.arms.get(1)?].map(|arm| self.index.level(metric, case, arm));
        let (then, now) = (then?.median, now?.figure(metric));
        let mut points = self.values(case, metric, self.arms[0]);
        let levels = [(0, then), (points.len(), now)];
        points.push(("now".into(), now));
        Some(over_time(
            case.qualify(&metric.name),
            &metric.unit,
            &points,
            &levels,
        ))
    }

    /// Of each arm, the points and the line of its middle run.
    fn fits(&self, case: &Case) -> Vec<Plot> {
        let summary = &self.judged.summary;
        let unit = |name: &str| {
            summary
                .provenance
                .metrics
                .iter()
                .find(|metric| metric.name == name)
                .map(|metric| metric.unit.clone())
        };
        let first = summary
            .runs
            .iter()
            .find(|run| run.status == RunStatus::Ok && run.case == *case && !run.fits.is_empty());
        let plot = |model: &crate::results::FitRecord| {
            let middle = |(index, arm): (usize, &&str)| {
                let runs = self.index.runs(case, arm).into_iter();
                let mut fits: Vec<_> = runs
                    .flat_map(|run| &run.fits)
                    .filter(|fit| fit.name == model.name)
                    .collect();
                fits.sort_by(|a, b| a.per_unit.total_cmp(&b.per_unit));
                Some((colour(index), arm.to_string(), *fits.get(fits.len() / 2)?))
            };
            let fits: Vec<_> = self.arms.iter().enumerate().filter_map(middle).collect();
            let along = |axis: usize| {
                fits.iter()
                    .flat_map(move |(.., fit)| fit.points.iter().map(move |point| point[axis]))
            };
            let (axes, units) = (
                [0, 1].map(|axis| Axis::around(along(axis).chain([0.0]))),
                [unit(&model.x)?, unit(&model.y)?],
            );
            let mut marks = Vec::new();
            for (class, arm, fit) in &fits {
                let ends = [f64::min, f64::max].map(|end| {
                    fit.points
                        .iter()
                        .map(|[x, _]| *x)
                        .reduce(end)
                        .unwrap_or_default()
                });
                marks.push(Mark::line(
                    axes,
                    &ends.map(|x| [x, fit.fixed + fit.per_unit * x]),
                    class,
                ));
                let title = |[x, y]: [f64; 2]| {
                    format!(
                        "{arm}: {} for {}",
                        format_value(y, &units[1]),
                        format_value(x, &units[0])
                    )
                };
                marks.extend(
                    fit.points
                        .iter()
                        .take(200)
                        .map(|point| Mark::dot(axes, *point, class, title(*point))),
                );
            }
            Some(Plot {
                title: case.qualify(&format!("{} over {}", model.y, model.x)),
                x: axes[0].ticks_in(&units[0]),
                y: axes[1].ticks_in(&units[1]),
                marks,
                legend: fits
                    .into_iter()
                    .map(|(class, arm, _)| (class, arm))
                    .collect(),
            })
        };
        first
            .iter()
            .flat_map(|run| &run.fits)
            .filter_map(plot)
            .collect()
    }
}
