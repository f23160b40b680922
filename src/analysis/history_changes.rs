//! Groups the change points of a history's metrics by the entry at which they happened.
//!
//! One commit usually moves many related metrics: `cpu` with `cpu_time`, or `wake` with `wake.p95`.
//! They are one change, which is named after the most prominent of them.

use indexmap::IndexMap;

use super::trend::{ChangePoint, Prominence, Trend};
use super::verdict::Verdict;
use crate::results::Metric;

/// The change point of one metric.
#[derive(Clone, Copy)]
pub struct MetricChange<'a> {
    pub trend: &'a Trend,
    pub point: &'a ChangePoint,
}

/// What changed at one entry, in one arm and case.
pub struct EntryChange<'a> {
    /// The most prominent metric that changed. Among equals, one that got worse is chosen.
    pub lead: MetricChange<'a>,
    /// The other metrics that changed, without those that only echo one that is listed.
    pub others: Vec<MetricChange<'a>>,
    echoes: Vec<MetricChange<'a>>,
}

/// The changes in `trends`: first those of gated metrics, then those of the other main metrics, and
/// then those of details. Each of these is in the order of the entries.
pub fn changes_by_entry(trends: &[Trend]) -> Vec<EntryChange<'_>> {
    let mut by_series: IndexMap<_, Vec<MetricChange>> = IndexMap::new();
    for trend in trends {
        let key = (
            &trend.scenario,
            &trend.host,
            trend.comparable_set,
            &trend.arm,
            &trend.case,
        );
        let changes = trend
            .changes
            .iter()
            .map(|point| MetricChange { trend, point });
        by_series.entry(key).or_default().extend(changes);
    }
    let mut entry_changes: Vec<EntryChange> =
        by_series.into_values().flat_map(group_changes).collect();
    entry_changes.sort_by_key(|change| (change.lead.trend.prominence, change.lead.started()));
    entry_changes
}

/// `changes` are those of all the metrics of one arm and case.
fn group_changes(mut changes: Vec<MetricChange>) -> Vec<EntryChange> {
    changes.sort_by_key(|change| (change.trend.prominence, change.verdict() != Verdict::Worse));
    let mut groups: Vec<EntryChange> = Vec::new();
    for change in changes {
        let position = groups
            .iter()
            .position(|group| group.lead.point.entry_index == change.point.entry_index)
            .or_else(|| {
                groups
                    .iter()
                    .position(|group| group.has_displaced_echo(change))
            });
        match position {
            Some(index) => groups[index].add(change),
            None => groups.push(EntryChange {
                lead: change,
                others: Vec::new(),
                echoes: Vec::new(),
            }),
        }
    }
    groups
}

impl MetricChange<'_> {
    pub fn verdict(&self) -> Verdict {
        self.point.verdict(&self.trend.metric)
    }

    /// When the first entry of the new level was measured.
    pub fn started(&self) -> Option<jiff::Timestamp> {
        self.trend.points.get(self.point.index)?.started
    }
}

impl<'a> EntryChange<'a> {
    /// The lead and the others.
    pub fn listed(&self) -> impl Iterator<Item = &MetricChange<'a>> {
        std::iter::once(&self.lead).chain(&self.others)
    }

    fn add(&mut self, change: MetricChange<'a>) {
        if self.is_echo(change) {
            self.echoes.push(change);
        } else {
            self.others.push(change);
        }
    }

    /// Whether `change` is an echo that noise has moved to a neighbouring entry.
    fn has_displaced_echo(&self, change: MetricChange) -> bool {
        self.lead
            .point
            .entry_index
            .abs_diff(change.point.entry_index)
            == 1
            && change.trend.prominence == Prominence::Detail
            && !change.trend.metric.deterministic
            && self.is_echo(change)
    }

    /// Whether `change` adds nothing to the changes that this group has so far.
    fn is_echo(&self, change: MetricChange) -> bool {
        let prominence = change.trend.prominence;
        // A regression must not be hidden behind improvements.
        let is_only_regression = change.verdict() == Verdict::Worse
            && self
                .listed()
                .all(|listed| listed.verdict() != Verdict::Worse);
        if prominence == Prominence::Chosen || is_only_regression {
            return false;
        }
        let parent = Metric::parent_name(&change.trend.metric.name);
        let mut earlier = self.listed().chain(&self.echoes);
        prominence == Prominence::Detail
            || earlier.any(|other| Some(other.trend.metric.name.as_str()) == parent)
    }
}
