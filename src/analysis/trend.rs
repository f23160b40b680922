//! How each metric went over a history, and at which entries it changed.

use indexmap::IndexSet;
use serde::Serialize;

use super::comparability::find_mismatches;
use super::plain_change::LevelChange;
use super::series::{EntryArm, MetricSeries, collect_series};
use super::verdict::Verdict;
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
}

impl ChangePoint {
    pub fn size(&self) -> LevelChange {
        LevelChange::between(self.from, self.to)
    }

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

    /// Whether the trend is shown by default. A main metric always is. A detail, such as `rss.max`,
    /// is shown only if it changed at an entry at which its main metric, `rss`, did not.
    fn is_notable(&self, all_trends: &[Self]) -> bool {
        if !self.metric.detail {
            return true;
        }
        let main_trend = all_trends.iter().find(|trend| trend.is_main_trend_of(self));
        let main_changes = main_trend.map_or(&[][..], |trend| &trend.changes);
        self.changes
            .iter()
            .any(|change| main_changes.iter().all(|main| main.at != change.at))
    }

    fn is_main_trend_of(&self, detail: &Self) -> bool {
        Metric::parent_name(&detail.metric.name) == Some(&self.metric.name)
            && !self.metric.detail
            && self.scenario == detail.scenario
            && self.host == detail.host
            && self.comparable_set == detail.comparable_set
            && self.arm == detail.arm
            && self.case == detail.case
    }
}

/// A metric was asked for that no entry of the history has.
#[derive(Debug, thiserror::Error)]
#[error("the history has no metric `{0}`")]
pub struct MetricNotInHistory(String);

/// The trends of the metrics in `metric_names` or, if it is empty, the notable trends. `entries`
/// are oldest first.
pub fn select_trends(
    entries: &[StoredResults],
    metric_names: &[String],
) -> Result<Vec<Trend>, MetricNotInHistory> {
    let mut trends = all_trends(entries);
    if metric_names.is_empty() {
        let notable = trends.iter().filter(|trend| trend.is_notable(&trends));
        return Ok(notable.cloned().collect());
    }
    for name in metric_names {
        if !trends.iter().any(|trend| trend.metric.matches_name(name)) {
            return Err(MetricNotInHistory(name.clone()));
        }
    }
    let is_requested = |metric: &Metric| metric_names.iter().any(|name| metric.matches_name(name));
    trends.retain(|trend| is_requested(&trend.metric));
    Ok(trends)
}

fn all_trends(entries: &[StoredResults]) -> Vec<Trend> {
    let mut trends = Vec::new();
    for set in comparable_sets(entries) {
        let runs = set.entries.iter().flat_map(|entry| &entry.runs);
        let arms: IndexSet<&str> = runs.map(|run| run.arm.as_str()).collect();
        for arm in arms {
            let entries = set.entries.iter();
            let entry_arms: Vec<_> = entries.map(|&entry| EntryArm { entry, arm }).collect();
            for series in collect_series(&entry_arms) {
                trends.push(set.trend(arm, series));
            }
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
    /// `series` must have been collected from the entries of this set.
    fn trend(&self, arm: &str, series: MetricSeries) -> Trend {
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
        Trend {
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
            changes.push(ChangePoint {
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
