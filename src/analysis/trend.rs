//! How each metric went over a history, and at which entries it changed.

use indexmap::IndexSet;
use serde::Serialize;

use super::comparability::find_mismatches;
use super::plain_change::LevelChange;
use super::series::{EntryArm, MetricSeries, collect_series};
use super::verdict::Verdict;
use crate::manifest::{Scenario, gates_on};
use crate::results::{Case, Metric, StoredResults};
use crate::stats::median;

/// One metric over time, in entries that can be compared with each other.
#[derive(Debug, Clone, Serialize)]
pub struct Trend {
    pub scenario: String,
    pub host: String,
    /// Numbers the sets of comparable entries of this scenario on this host, from 0. A change of
    /// protocol, input or hardware starts a new set.
    pub comparable_set: usize,
    pub arm: String,
    pub case: Case,
    pub metric: Metric,
    pub points: Vec<TrendPoint>,
    pub changes: Vec<ChangePoint>,
    #[serde(skip)]
    pub prominence: Prominence,
    /// Whether the arm is a control, which repeats the baseline.
    #[serde(skip)]
    pub is_control: bool,
}

/// How much a metric matters to the reader, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prominence {
    /// The latest entry gates it, or the user asked for it.
    Chosen,
    /// It is in the scenario's headline, or is otherwise a main metric.
    Main,
    Detail,
}

/// The value of a metric in one entry.
#[derive(Debug, Clone, Serialize)]
pub struct TrendPoint {
    /// The entry's commit, or else its time.
    pub label: String,
    pub started: Option<jiff::Timestamp>,
    pub value: f64,
    pub lower_bound: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// A step from one level of a metric to another.
#[derive(Debug, Clone, Serialize)]
pub struct ChangePoint {
    /// The index of the first point of the new level.
    pub index: usize,
    /// The label of the first point of the new level.
    pub at: String,
    /// The label of the last point of the old level.
    pub after: String,
    /// The median of the old level.
    pub from: f64,
    /// The median of the new level.
    pub to: f64,
    #[serde(skip)]
    pub size: LevelChange,
    /// The position of the new level's first entry among the comparable entries. It differs from
    /// `index` if some entries lack the metric.
    #[serde(skip)]
    pub entry_index: usize,
}

impl ChangePoint {
    /// Whether the step made `metric` worse or better.
    pub fn verdict(&self, metric: &Metric) -> Verdict {
        if metric.better.badness(self.to - self.from) > 0.0 {
            Verdict::Worse
        } else {
            Verdict::Better
        }
    }
}

impl Trend {
    /// The median of each level, with the index of the point at which that level starts.
    pub fn levels(&self) -> Vec<(usize, f64)> {
        let first_level = match self.changes.first() {
            Some(change) => change.from,
            None => {
                let values: Vec<f64> = self.points.iter().map(|point| point.value).collect();
                median(&values).unwrap_or_default()
            }
        };
        let later_levels = self.changes.iter().map(|change| (change.index, change.to));
        [(0, first_level)].into_iter().chain(later_levels).collect()
    }
}

/// The trend of every metric, arm and case in `entries`, which are oldest first. Those of one arm
/// are in the order of their prominence.
pub fn all_trends(entries: &[StoredResults]) -> Vec<Trend> {
    let mut trends = Vec::new();
    for set in comparable_sets(entries) {
        let runs = set.entries.iter().flat_map(|entry| &entry.runs);
        let arms: IndexSet<&str> = runs.map(|run| run.arm.as_str()).collect();
        let latest = set.entries.last().unwrap_or(&set.first);
        let scenario = Scenario::from_resolved(&latest.scenario).ok();
        for arm in arms {
            let entries = set.entries.iter();
            let entry_arms: Vec<_> = entries.map(|&entry| EntryArm { entry, arm }).collect();
            let mut arm_trends: Vec<Trend> = collect_series(&entry_arms)
                .into_iter()
                .map(|series| set.trend(arm, series, scenario.as_ref()))
                .collect();
            arm_trends.sort_by_key(|trend| trend.prominence);
            trends.extend(arm_trends);
        }
    }
    trends
}

/// Entries of one scenario that have the same host, protocol and inputs as the first of them.
struct ComparableSet<'a> {
    scenario: String,
    host: &'a str,
    /// How many sets of the same scenario and host name began before this one.
    number: usize,
    first: &'a StoredResults,
    /// Every entry, the first included.
    entries: Vec<&'a StoredResults>,
}

fn comparable_sets(entries: &[StoredResults]) -> Vec<ComparableSet<'_>> {
    let mut sets: Vec<ComparableSet> = Vec::new();
    for entry in entries {
        let scenario = entry.scenario_name();
        let matching_set = sets
            .iter_mut()
            .find(|set| set.scenario == scenario && find_mismatches(set.first, entry).is_empty());
        if let Some(set) = matching_set {
            set.entries.push(entry);
            continue;
        }
        let host = entry.provenance.host_name();
        let number = sets
            .iter()
            .filter(|set| set.scenario == scenario && set.host == host)
            .count();
        sets.push(ComparableSet {
            scenario,
            host,
            number,
            first: entry,
            entries: vec![entry],
        });
    }
    sets
}

impl ComparableSet<'_> {
    /// `series` must have been collected from the entries of this set. `scenario` is that of the
    /// latest entry, if its manifest can be read.
    fn trend(&self, arm: &str, series: MetricSeries, scenario: Option<&Scenario>) -> Trend {
        let mut points = Vec::new();
        for point in &series.points {
            let provenance = &self.entries[point.entry_index].provenance;
            points.push(TrendPoint {
                label: provenance.label(),
                started: provenance.started,
                value: point.value,
                lower_bound: point.lower_bound_reason.is_some(),
                partial: point.partial_reason.is_some(),
            });
        }
        let is_gated = scenario.is_some_and(|scenario| {
            gates_on(&scenario.gates, &series.metric, &series.case)
                .next()
                .is_some()
        });
        let prominence = match (is_gated, series.metric.detail) {
            (true, _) => Prominence::Chosen,
            (false, false) => Prominence::Main,
            (false, true) => Prominence::Detail,
        };
        Trend {
            prominence,
            is_control: scenario.and_then(Scenario::control) == Some(arm),
            scenario: self.scenario.clone(),
            host: self.host.into(),
            comparable_set: self.number,
            arm: arm.into(),
            changes: describe_changes(&series, &points),
            case: series.case,
            metric: series.metric,
            points,
        }
    }
}

/// The steps between the levels of `series`. `points` are its points with their labels.
fn describe_changes(series: &MetricSeries, points: &[TrendPoint]) -> Vec<ChangePoint> {
    let values = series.values();
    let mut level_bounds = vec![0];
    level_bounds.extend(series.change_indexes());
    level_bounds.push(values.len());

    let mut changes = Vec::new();
    for bounds in level_bounds.windows(3) {
        if let &[old_start, new_start, new_end] = bounds
            && let Some(from) = median(&values[old_start..new_start])
            && let Some(to) = median(&values[new_start..new_end])
        {
            let mut both_levels = series.points[old_start..new_end].iter();
            let size = if both_levels.any(|point| point.interval_spans_zero) {
                LevelChange::Absolute(to - from)
            } else {
                LevelChange::between(from, to)
            };
            changes.push(ChangePoint {
                size,
                entry_index: series.points[new_start].entry_index,
                index: new_start,
                at: points[new_start].label.clone(),
                after: points[new_start - 1].label.clone(),
                from,
                to,
            });
        }
    }
    changes
}
