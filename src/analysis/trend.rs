//! A history as series over time, with the points at which they changed.

use indexmap::IndexMap;
use serde::Serialize;

use super::against::mismatches;
use crate::results::{Aggregate, Case, Metric, Reading, RunStatus, StoredResults};
use crate::stats::{change_points, median, quantile};

/// One metric in one case, with a figure for each entry that has one.
pub(super) struct Series {
    pub metric: Metric,
    pub case: Case,
    pub points: Vec<Figure>,
}

pub(super) struct Figure {
    pub entry: usize,
    pub reading: Reading,
}

impl Series {
    /// Of one arm in each entry. An entry in which a metric had another unit is left out of its series.
    pub fn all(entries: &[(&StoredResults, &str)]) -> Vec<Self> {
        let mut all: IndexMap<(Case, String), Self> = IndexMap::new();
        for (index, (entry, arm)) in entries.iter().enumerate() {
            let mut by_case: IndexMap<&Case, Vec<_>> = IndexMap::new();
            for run in entry
                .runs
                .iter()
                .filter(|run| run.status == RunStatus::Ok && run.arm == *arm)
            {
                by_case.entry(&run.case).or_default().push(&run.readings);
            }
            for (case, runs) in by_case {
                for metric in Metric::expand_keyed(&entry.provenance.metrics, runs.iter().copied())
                {
                    let values: Vec<f64> = runs
                        .iter()
                        .filter_map(|run| run.metrics.get(&metric.name).copied())
                        .collect();
                    let figure = quantile(
                        &values,
                        if metric.aggregate == Aggregate::Max {
                            1.0
                        } else {
                            0.5
                        },
                    );
                    let gap = runs
                        .iter()
                        .find_map(|run| run.lower_bounds.get(&metric.name))
                        .map(String::as_str);
                    let Some(reading) = figure.map(|figure| Reading::lower_bound_if(figure, gap))
                    else {
                        continue;
                    };
                    let empty = || Self {
                        metric: metric.clone(),
                        case: case.clone(),
                        points: Vec::new(),
                    };
                    let series = all
                        .entry((case.clone(), metric.name.clone()))
                        .or_insert_with(empty);
                    series.points.retain(|_| series.metric.unit == metric.unit);
                    series.points.push(Figure {
                        entry: index,
                        reading,
                    });
                    series.metric = metric;
                }
            }
        }
        all.into_values().collect()
    }

    fn values(&self) -> Vec<f64> {
        self.points
            .iter()
            .filter_map(|point| point.reading.value())
            .collect()
    }

    pub fn changes(&self) -> Vec<usize> {
        let values = self.values();
        match self.metric.deterministic {
            true => (1..values.len())
                .filter(|at| values[*at] != values[at - 1])
                .collect(),
            false => change_points(&values),
        }
    }
}

/// One metric over time, in entries that can be compared with each other.
#[derive(Debug, Clone, Serialize)]
pub struct Trend {
    pub scenario: String,
    pub host: String,
    /// How many sets of entries, with another protocol, input or hardware, began before its own on this host.
    pub comparable_set: usize,
    pub arm: String,
    pub case: Case,
    pub metric: Metric,
    pub points: Vec<Point>,
    pub changes: Vec<ChangePoint>,
}

impl Trend {
    /// Whether it is a main metric, or a detail that changed where its main metric, as `rss` to `rss.max`, did not.
    pub fn is_notable(&self, all: &[Self]) -> bool {
        let stem = self.metric.name.rsplit_once('.').map(|(stem, _)| stem);
        let is_main = |other: &&Self| {
            Some(&*other.metric.name) == stem
                && !other.metric.detail
                && (
                    &other.scenario,
                    &other.host,
                    other.comparable_set,
                    &other.arm,
                    &other.case,
                ) == (
                    &self.scenario,
                    &self.host,
                    self.comparable_set,
                    &self.arm,
                    &self.case,
                )
        };
        let known = all
            .iter()
            .find(is_main)
            .map_or(&[][..], |main| &main.changes);
        !self.metric.detail
            || self
                .changes
                .iter()
                .any(|change| known.iter().all(|it| it.at != change.at))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    /// The commit, or else the time.
    pub label: String,
    pub started: Option<jiff::Timestamp>,
    pub value: f64,
    pub lower_bound: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct ChangePoint {
    /// The index of the first point of the new level.
    pub index: usize,
    /// That point's label, and the label of the point before it.
    pub at: String,
    pub after: String,
    /// The medians of the two levels.
    pub from: f64,
    pub to: f64,
}

/// `entries` are in the order of time. Another host, protocol or input starts a trend of its own.
pub fn trends(entries: &[StoredResults]) -> Vec<Trend> {
    let mut groups: Vec<Vec<&StoredResults>> = Vec::new();
    for entry in entries {
        match groups.iter_mut().find(|group| {
            group[0].scenario_name() == entry.scenario_name()
                && mismatches(group[0], entry).is_empty()
        }) {
            Some(group) => group.push(entry),
            None => groups.push(vec![entry]),
        }
    }
    let mut all = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let key = |group: &[&StoredResults]| {
            (
                group[0].scenario_name(),
                group[0].provenance.host_name().to_owned(),
            )
        };
        let set = groups[..index]
            .iter()
            .filter(|earlier| key(earlier) == key(group))
            .count();
        let arms: indexmap::IndexSet<&str> = group
            .iter()
            .flat_map(|entry| &entry.runs)
            .map(|run| &*run.arm)
            .collect();
        for arm in arms {
            let entries: Vec<_> = group.iter().map(|entry| (*entry, arm)).collect();
            all.extend(
                Series::all(&entries)
                    .into_iter()
                    .map(|series| trend(group, set, arm, series)),
            );
        }
    }
    all
}

fn trend(group: &[&StoredResults], comparable_set: usize, arm: &str, series: Series) -> Trend {
    let (values, cuts) = (series.values(), series.changes());
    let point = |(figure, value): (&Figure, &f64)| {
        let provenance = &group[figure.entry].provenance;
        Point {
            label: provenance.label(),
            started: provenance.started,
            value: *value,
            lower_bound: figure.reading.reason().is_some(),
        }
    };
    let points: Vec<Point> = series.points.iter().zip(&values).map(point).collect();
    let edges: Vec<usize> = [0].into_iter().chain(cuts).chain([values.len()]).collect();
    let change = |edges: &[usize]| {
        Some(ChangePoint {
            index: edges[1],
            at: points[edges[1]].label.clone(),
            after: points[edges[1] - 1].label.clone(),
            from: median(&values[edges[0]..edges[1]])?,
            to: median(&values[edges[1]..edges[2]])?,
        })
    };
    Trend {
        scenario: group[0].scenario_name(),
        host: group[0].provenance.host_name().into(),
        comparable_set,
        arm: arm.into(),
        changes: edges.windows(3).filter_map(change).collect(),
        case: series.case,
        metric: series.metric,
        points,
    }
}
