//! Turns the entries of a history into one time series for each metric and case.

use indexmap::IndexMap;

use super::fit_quality::interval_spans_zero;
use crate::results::{Aggregate, Case, Metric, RunRecord, RunStatus, StoredResults};
use crate::stats::{change_points, median, quantile};

/// One arm of one entry of a history.
#[derive(Clone, Copy)]
pub struct EntryArm<'a> {
    pub entry: &'a StoredResults,
    pub arm: &'a str,
}

impl<'a> EntryArm<'a> {
    /// The runs of the arm, whatever their status.
    pub fn runs(&self) -> impl Iterator<Item = &'a RunRecord> + use<'a> {
        let arm = self.arm;
        self.entry.runs.iter().filter(move |run| run.arm == arm)
    }

    fn usable_runs_by_case(&self) -> IndexMap<&'a Case, Vec<&'a RunRecord>> {
        let mut by_case: IndexMap<_, Vec<_>> = IndexMap::new();
        for run in self.runs().filter(|run| run.status == RunStatus::Ok) {
            by_case.entry(&run.case).or_default().push(run);
        }
        by_case
    }
}

/// One metric in one case, with a point for each entry that measured it.
pub struct MetricSeries {
    /// The metric as the latest of those entries defines it.
    pub metric: Metric,
    pub case: Case,
    pub points: Vec<SeriesPoint>,
}

/// The value that represents one entry.
pub struct SeriesPoint {
    /// The entry's position among those that the series was collected from.
    pub entry_index: usize,
    /// The median of the entry's runs, or their maximum if the metric asks for that.
    pub value: f64,
    /// Whether the metric is a coefficient of a fit that cannot tell it from zero.
    pub interval_spans_zero: bool,
    /// Why the value is only a lower bound, if it is.
    pub lower_bound_reason: Option<String>,
    /// Why the value comes from only some of the requests or events, if it does.
    pub partial_reason: Option<String>,
}

/// The series of every metric and case in `entries`, which are oldest first.
pub fn collect_series(entries: &[EntryArm]) -> Vec<MetricSeries> {
    let mut all_series: IndexMap<(&Case, String), MetricSeries> = IndexMap::new();
    for (entry_index, entry_arm) in entries.iter().enumerate() {
        let declared_metrics = &entry_arm.entry.provenance.metrics;
        for (case, runs) in entry_arm.usable_runs_by_case() {
            let readings = runs.iter().map(|run| &run.readings);
            for metric in Metric::expand_keyed(declared_metrics, readings) {
                let Some(point) = SeriesPoint::new(entry_index, &metric, &runs) else {
                    continue;
                };
                let series = all_series
                    .entry((case, metric.name.clone()))
                    .or_insert_with(|| MetricSeries::empty(&metric, case));
                series.push(metric, point);
            }
        }
    }
    all_series.into_values().collect()
}

impl SeriesPoint {
    /// Aggregates `metric` over the `runs` of one entry. Returns `None` if no run has a value.
    fn new(entry_index: usize, metric: &Metric, runs: &[&RunRecord]) -> Option<Self> {
        let values: Vec<f64> = runs
            .iter()
            .filter_map(|run| run.readings.metrics.get(&metric.name).copied())
            .collect();
        let value = match metric.aggregate {
            Aggregate::Median => median(&values)?,
            Aggregate::Max => quantile(&values, 1.0)?,
        };
        let lower_bound_reason = runs
            .iter()
            .find_map(|run| run.readings.lower_bounds.get(&metric.name));
        let partial_reason = runs
            .iter()
            .find_map(|run| run.readings.partial.get(&metric.name));
        Some(Self {
            entry_index,
            value,
            interval_spans_zero: interval_spans_zero(metric, runs.iter().copied()),
            lower_bound_reason: lower_bound_reason.cloned(),
            partial_reason: partial_reason.cloned(),
        })
    }
}

impl MetricSeries {
    fn empty(metric: &Metric, case: &Case) -> Self {
        Self {
            metric: metric.clone(),
            case: case.clone(),
            points: Vec::new(),
        }
    }

    /// Appends a point. If the metric's unit has changed, the series starts again from it.
    fn push(&mut self, metric: Metric, point: SeriesPoint) {
        if metric.unit != self.metric.unit {
            self.points.clear();
        }
        self.points.push(point);
        self.metric = metric;
    }

    pub fn values(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.value).collect()
    }

    /// The indexes of the points at which a new level starts. For a deterministic metric, that is
    /// every point that differs from the one before it.
    pub fn change_indexes(&self) -> Vec<usize> {
        let values = self.values();
        if !self.metric.deterministic {
            return change_points(&values);
        }
        (1..values.len())
            .filter(|&index| values[index] != values[index - 1])
            .collect()
    }
}
