//! Condenses the entries of a history into the runs of a baseline arm.

use indexmap::IndexMap;

use crate::analysis::design::ComparisonSide;
use crate::analysis::series::{EntryArm, MetricSeries, SeriesPoint, collect_series};
use crate::results::{Case, Reading, Readings, RunRecord, RunStatus};
use crate::stats::flag_outliers;

/// One run for each entry and case, oldest first. A run has the entry's median (or maximum) of each
/// metric for which that entry is representative of the current level.
pub fn entries_as_runs(entries: &[EntryArm]) -> Vec<RunRecord> {
    let mut readings_by_entry: IndexMap<(usize, Case), Readings> = IndexMap::new();
    for series in collect_series(entries) {
        for point in representative_points(&series) {
            let reading = match &point.partial_reason {
                Some(reason) => Reading::Partial(point.value, reason.clone()),
                None => Reading::lower_bound_if(point.value, point.lower_bound_reason.as_ref()),
            };
            let readings = readings_by_entry
                .entry((point.entry_index, series.case.clone()))
                .or_default();
            readings.insert(series.metric.name.clone(), reading);
        }
    }
    readings_by_entry.sort_by_cached_key(|(entry_index, _), _| *entry_index);

    let arm = ComparisonSide::History.arm_name();
    let mut runs = Vec::new();
    for ((entry_index, case), readings) in readings_by_entry {
        let provenance = &entries[entry_index].entry.provenance;
        let usable_runs: Vec<_> = entries[entry_index]
            .runs()
            .filter(|run| run.case == case && run.status == RunStatus::Ok)
            .collect();
        let optional_steps = usable_runs
            .iter()
            .flat_map(|run| run.optional_steps.clone());
        runs.push(RunRecord {
            optional_steps: optional_steps.collect(),
            exit_code: usable_runs.last().and_then(|run| run.exit_code),
            started: provenance.started,
            readings,
            ..RunRecord::new(provenance.label(), arm, case, 1, RunStatus::Ok)
        });
    }
    runs
}

/// The points since the metric last changed, or the latest point of a deterministic metric.
/// Outliers are left out, because one would widen the prediction interval until nothing could fail.
fn representative_points(series: &MetricSeries) -> Vec<&SeriesPoint> {
    let start = if series.metric.deterministic {
        series.points.len().saturating_sub(1)
    } else {
        series.change_indexes().pop().unwrap_or(0)
    };
    let points = &series.points[start..];
    let values: Vec<f64> = points.iter().map(|point| point.value).collect();
    points
        .iter()
        .zip(flag_outliers(&values))
        .filter(|(_, is_outlier)| !is_outlier)
        .map(|(point, _)| point)
        .collect()
}
