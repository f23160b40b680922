//! Chooses the trends that `history show` shows.

use std::ptr;

use super::history_changes::{EntryChange, changes_by_entry};
use super::trend::{Prominence, Trend, all_trends};
use crate::results::{Metric, StoredResults};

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
        trends.retain(|trend| !trend.is_control);
        return Ok(notable_trends(&trends));
    }
    for name in metric_names {
        if !trends.iter().any(|trend| trend.metric.matches_name(name)) {
            return Err(MetricNotInHistory(name.clone()));
        }
    }
    let is_requested = |metric: &Metric| metric_names.iter().any(|name| metric.matches_name(name));
    trends.retain(|trend| is_requested(&trend.metric));
    for trend in &mut trends {
        trend.prominence = Prominence::Chosen;
    }
    Ok(trends)
}

/// The gated and the main metrics, and the details that have a change point that is not an echo.
fn notable_trends(trends: &[Trend]) -> Vec<Trend> {
    let changes = changes_by_entry(trends);
    let has_listed_change = |trend: &Trend| {
        let mut listed = changes.iter().flat_map(EntryChange::listed);
        listed.any(|change| ptr::eq(change.trend, trend))
    };
    trends
        .iter()
        .filter(|trend| trend.prominence != Prominence::Detail || has_listed_change(trend))
        .cloned()
        .collect()
}
