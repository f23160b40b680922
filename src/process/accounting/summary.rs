//! Turns the counters of a window into readings, and decides for each whether it is exact, a lower
//! bound or absent.

use indexmap::IndexMap;

use super::bucket::{Bucket, BucketId, BucketTable, PerBucket};
use super::counters::{ResidualCpu, UsageCounters};
use super::cpu_attribution::CpuAttribution;
use super::group_set::GroupIndex;
use super::hidden_usage::mark_hidden_usage;
use super::measurement_gap::MeasurementGap;
use super::memory_stats::{MemoryStats, TimeWeightedMean};
use super::usage::{Usage, UsageRow, WindowUsage};
use super::window_counters::WindowCounters;
use crate::results::Reading;

/// The CPU time of a group or a row stays exact if at most this fraction of it may be missing.
const NEGLIGIBLE_FRACTION: f64 = 0.01;

/// Everything that the readings of one window are made from.
pub struct WindowSummary<'a> {
    buckets: &'a BucketTable,
    window: &'a WindowCounters,
    memory: &'a MemoryStats,
    cpu: CpuAttribution,
    /// The sum over all buckets.
    tree_counters: UsageCounters,
}

impl<'a> WindowSummary<'a> {
    pub fn new(
        buckets: &'a BucketTable,
        window: &'a WindowCounters,
        memory: &'a MemoryStats,
        residuals: PerBucket<ResidualCpu>,
    ) -> Self {
        let cpu = CpuAttribution::compute(window, &residuals);
        let mut tree_counters = UsageCounters::default();
        for counters in cpu.usage.values() {
            tree_counters.add(counters);
        }
        Self {
            buckets,
            window,
            memory,
            cpu,
            tree_counters,
        }
    }

    /// `tree_has_exited` says that every process of the tree has been reaped.
    pub fn window_usage(&self, tree_has_exited: bool) -> WindowUsage {
        let groups = self.buckets.group_indexes();
        let mut usage = WindowUsage {
            tree: self.tree_usage(tree_has_exited),
            groups: groups.map(|group| self.group_usage(group)).collect(),
            rows: self.rows_by_name(),
            unattributed: to_seconds(self.cpu.unattributed),
            left_cgroup: !self.cpu.tree.is_from_cgroup && self.window.cgroup_cpu_now.is_some(),
            all_exits_recorded: self.window.all_exits_recorded,
            hidden_processes: self.window.hidden.count,
            totals: self.platform_totals(),
        };
        mark_hidden_usage(&mut usage, self.window.hidden, self.cpu.tree.is_from_cgroup);
        usage
    }

    fn tree_usage(&self, tree_has_exited: bool) -> Usage {
        let all_buckets = self.buckets.select(|_| true);
        let counters = &self.tree_counters;
        // The keeper's final reading of a process covers all its threads and reaped children. So if
        // the window spans the life of the tree and no counters were lost, nothing was missed.
        let covers_lifetime =
            self.window.started_at_launch && tree_has_exited && !self.counters_were_lost();
        let saw_every_exit = covers_lifetime || self.window.all_exits_recorded;

        let wakeups = if covers_lifetime {
            Reading::Exact(self.window.wakeups_reaped_by_keeper.max(counters.wakeups) as f64)
        } else {
            let may_have_unseen_children = counters.reaped_child || counters.children_auto_reaped;
            let exits_missed = self.may_lack_wakeups(counters) || may_have_unseen_children;
            self.wakeups_reading(counters, exits_missed)
        };
        let may_lack_peak = !saw_every_exit && self.some_process_ended_unobserved();
        let exits_missed = self.window.reaped_outside_tree;
        Usage {
            cpu: self.tree_cpu_reading(),
            wakeups,
            writes: self.writes_reading(counters.writes, counters, exits_missed),
            disk_writes: self.writes_reading(counters.disk_writes, counters, exits_missed),
            rss: mean_size_reading(
                &self.memory.rss,
                &all_buckets,
                MeasurementGap::PermissionDenied,
            ),
            peak_rss: self.peak_rss_reading(self.memory.tree_peak_rss, may_lack_peak, counters),
            private: self.footprint_reading(&self.memory.private, &all_buckets),
            private_growth: self.memory.growth.reading(&all_buckets),
            footprint: self.footprint_reading(&self.memory.footprint, &all_buckets),
            isolated_footprint: self
                .footprint_reading(&self.memory.isolated_footprint, &all_buckets),
            processes: self.process_count_reading(&all_buckets),
        }
    }

    fn tree_cpu_reading(&self) -> Reading {
        let gap = if !self.tree_cpu_is_incomplete() {
            None
        } else if self.tree_counters.children_auto_reaped {
            Some(MeasurementGap::ChildrenAutoReaped)
        } else {
            Some(MeasurementGap::FinalCountersMissed)
        };
        Reading::lower_bound_if(to_seconds(self.cpu.tree.nanoseconds), gap)
    }

    /// Returns the usage of a group's members, and the CPU time of their descendants.
    fn group_usage(&self, group: GroupIndex) -> (Usage, Reading) {
        let members = self.buckets.select(|bucket| bucket.groups.contains(group));
        let counters = self.sum(&members);
        if !counters.had_process {
            let gap = self.why_unmatched(group);
            let usage = unmatched_group_usage(self.process_count_reading(&members), gap);
            return (usage, Reading::absent(gap));
        }

        let subtree = self
            .buckets
            .select(|bucket| bucket.own_and_ancestor_groups().contains(group));
        let mut usage = self.partial_usage(&members, &subtree, self.memory.group_peak_rss(group));

        // Short-lived processes whose command line was never seen may be members too.
        let cpu = to_seconds(counters.cpu);
        let possible_members_cpu = self.cpu_where(|bucket| bucket.possible_groups.contains(group));
        if counters.started_or_exited && is_significant(to_seconds(possible_members_cpu), cpu) {
            usage.cpu = Reading::lower_bound_if(cpu, Some(MeasurementGap::CommandLineUnknown));
        }
        let descendant_cpu = self.descendant_cpu_reading(group, &counters, &subtree);
        (usage, descendant_cpu)
    }

    fn why_unmatched(&self, group: GroupIndex) -> MeasurementGap {
        let counters = &self.tree_counters;
        let had_unseen_children = counters.reaped_child || counters.children_auto_reaped;
        let possible_members = self
            .buckets
            .select(|bucket| bucket.possible_groups.contains(group));
        if self.sum(&possible_members).had_process {
            MeasurementGap::UnknownCommandLines
        } else if had_unseen_children && !self.window.all_exits_recorded {
            MeasurementGap::UnnamedProcesses
        } else {
            MeasurementGap::NoMatchingProcess
        }
    }

    /// The CPU time of the descendants of a group's members. `subtree` is the buckets of both.
    fn descendant_cpu_reading(
        &self,
        group: GroupIndex,
        members: &UsageCounters,
        subtree: &[BucketId],
    ) -> Reading {
        // Whatever a process in the subtree reaped was a descendant, even if its name is unknown.
        let residual_cpu: u64 = subtree
            .iter()
            .map(|bucket| self.cpu.untraced_residuals.get(*bucket))
            .sum();
        let cpu_in_buckets = self.cpu_where(|bucket| bucket.ancestor_groups.contains(group));
        let cpu = to_seconds(cpu_in_buckets + residual_cpu);

        let other_unidentified_cpu = self.unidentified_cpu_seconds() - to_seconds(residual_cpu);
        let may_be_incomplete = is_significant(other_unidentified_cpu, cpu);
        let children_auto_reaped = self.sum(subtree).children_auto_reaped;
        let gap = if children_auto_reaped && (may_be_incomplete || !self.cpu.tree.is_from_cgroup) {
            Some(MeasurementGap::ChildrenAutoReaped)
        } else if members.final_counters_missed && may_be_incomplete {
            Some(MeasurementGap::FinalCountersMissed)
        } else if members.reaped_child && cpu == 0.0 {
            Some(MeasurementGap::BelowClockTick)
        } else {
            None
        };
        Reading::lower_bound_if(cpu, gap)
    }

    /// Returns one row for each combination of process name, role and groups that was in the window.
    fn rows_by_name(&self) -> Vec<UsageRow> {
        let mut buckets_by_row: IndexMap<_, Vec<BucketId>> = IndexMap::new();
        for (id, bucket) in self.buckets.iter() {
            if self.cpu.usage.get(id).had_process {
                let row_key = (
                    bucket.process_name.as_str(),
                    self.reliable_role(id),
                    bucket.groups,
                );
                buckets_by_row.entry(row_key).or_default().push(id);
            }
        }
        // Peaks are tracked only for the tree and the groups.
        let no_peak_rss = 0;
        let mut rows = Vec::new();
        for ((name, role, groups), buckets) in buckets_by_row {
            rows.push(UsageRow {
                name: name.into(),
                role: role.map(Into::into),
                threads: self.window.threads.rows_of(&buckets),
                groups: groups.iter().collect(),
                usage: self.partial_usage(&buckets, &buckets, no_peak_rss),
            });
        }
        rows
    }

    /// The role of a bucket, unless processes like its own may also have ended before any sample
    /// showed their command line. Chance would then decide which of them have the role.
    fn reliable_role(&self, id: BucketId) -> Option<&str> {
        let bucket = self.buckets.get(id);
        let has_departed = |id| self.cpu.usage.get(id).final_counters_missed;
        let mut without_role = self
            .buckets
            .iter()
            .filter(|(_, other)| other.role.is_none() && other.process_name == bucket.process_name);
        if has_departed(id) && without_role.any(|(other, _)| has_departed(other)) {
            return None;
        }
        bucket.role.as_deref()
    }

    /// The usage of part of the tree: the processes in `members`.
    ///
    /// Writes are summed over `writers`, which includes `members`. A group passes its descendants
    /// too, because the kernel does not keep the writes of a process apart from those of the
    /// children that it has reaped.
    fn partial_usage(&self, members: &[BucketId], writers: &[BucketId], peak_rss: u64) -> Usage {
        let counters = self.sum(members);
        let io = self.sum(writers);
        let may_lack_processes = self.may_lack_processes(&counters);
        let cpu_gap = may_lack_processes.then_some(MeasurementGap::FinalCountersMissed);
        let exits_missed = counters.final_counters_missed || may_lack_processes;
        let may_lack_peak = !self.window.all_exits_recorded && counters.final_counters_missed;
        Usage {
            cpu: Reading::lower_bound_if(to_seconds(counters.cpu), cpu_gap),
            wakeups: self.wakeups_reading(&counters, self.may_lack_wakeups(&counters)),
            writes: self.writes_reading(io.writes, &io, exits_missed),
            disk_writes: self.writes_reading(io.disk_writes, &io, exits_missed),
            rss: mean_size_reading(&self.memory.rss, members, MeasurementGap::PermissionDenied),
            peak_rss: self.peak_rss_reading(peak_rss, may_lack_peak, &counters),
            private: self.footprint_reading(&self.memory.private, members),
            private_growth: self.memory.growth.reading(members),
            footprint: self.footprint_reading(&self.memory.footprint, members),
            isolated_footprint: self.footprint_reading(&self.memory.isolated_footprint, members),
            processes: self.process_count_reading(members),
        }
    }

    /// A peak of zero means that no RSS was seen. `may_lack_peak` says that a process may have reached
    /// a higher peak after its last sample.
    fn peak_rss_reading(
        &self,
        peak_rss: u64,
        may_lack_peak: bool,
        counters: &UsageCounters,
    ) -> Reading {
        let may_have_small_peak = !self.window.all_exits_recorded
            && (counters.started_or_exited || self.window.started_at_launch)
            && peak_rss < self.window.unknown_peak_limit;
        let gap = if may_have_small_peak {
            Some(MeasurementGap::PeakBelowKeepers)
        } else {
            may_lack_peak.then_some(MeasurementGap::FinalCountersMissed)
        };
        match gap {
            Some(gap @ MeasurementGap::PeakBelowKeepers) if peak_rss == 0 => Reading::absent(gap),
            _ if peak_rss == 0 => Reading::absent(MeasurementGap::TreeNeverSampled),
            _ => Reading::lower_bound_if(peak_rss as f64, gap),
        }
    }

    /// `exits_missed` says that threads may have exited between samples. That loses their last
    /// wakeups, unless exit records report them.
    fn wakeups_reading(&self, counters: &UsageCounters, exits_missed: bool) -> Reading {
        let is_incomplete = exits_missed && !self.window.all_exits_recorded;
        let gap = is_incomplete.then_some(MeasurementGap::ThreadCountersLost);
        Reading::lower_bound_if(counters.wakeups as f64, gap)
    }

    /// `bytes` is one of the two write counts in `counters`. `exits_missed` says that a process
    /// exited whose last writes may not be in them. An incomplete count of zero is absent.
    fn writes_reading(&self, bytes: i64, counters: &UsageCounters, exits_missed: bool) -> Reading {
        let lost_in_reaping = self.window.reaping_loses_writes
            && (counters.reaped_child || counters.final_counters_missed);
        let gap = if counters.io_unreadable {
            Some(MeasurementGap::PermissionDenied)
        } else if counters.children_auto_reaped {
            Some(MeasurementGap::ChildrenAutoReaped)
        } else if exits_missed || lost_in_reaping {
            Some(MeasurementGap::FinalCountersMissed)
        } else {
            None
        };
        match gap {
            Some(gap) if bytes <= 0 => Reading::absent(gap),
            _ => Reading::lower_bound_if(bytes.max(0) as f64, gap),
        }
    }

    /// `sizes` is the footprint, or one of the sizes that are read together with it.
    fn footprint_reading(&self, sizes: &TimeWeightedMean, buckets: &[BucketId]) -> Reading {
        let gap_if_unreadable = if self.memory.footprint.has_unreadable(buckets) {
            MeasurementGap::PermissionDenied
        } else {
            MeasurementGap::MemoryKindsUnknown
        };
        mean_size_reading(sizes, buckets, gap_if_unreadable)
    }

    fn process_count_reading(&self, buckets: &[BucketId]) -> Reading {
        match self.memory.process_count.mean(buckets) {
            Some(mean) => Reading::Exact(mean),
            None => Reading::absent(MeasurementGap::TreeNeverSampled),
        }
    }

    /// How much each of the platform's whole-tree counters grew in the window.
    fn platform_totals(&self) -> Vec<(&'static str, Reading)> {
        let totals_at_start = &self.window.platform_totals_at_start;
        let mut readings = Vec::new();
        for &(name, now) in &self.window.platform_totals_now {
            let at_start = totals_at_start
                .iter()
                .find(|(other_name, _)| *other_name == name)
                .map(|(_, counter)| *counter)
                .unwrap_or_default();
            let count = now.count.saturating_sub(at_start.count);
            let gap = (now.misses > at_start.misses).then_some(MeasurementGap::FinalCountersMissed);
            readings.push((name, Reading::lower_bound_if(count as f64, gap)));
        }
        readings
    }

    /// Whether the final counters of some process went neither to the keeper nor to a reaper in the
    /// tree.
    fn counters_were_lost(&self) -> bool {
        self.tree_counters.children_auto_reaped || self.window.reaped_outside_tree
    }

    /// Whether even the total CPU time lacks something. A cgroup counts lost processes too.
    fn tree_cpu_is_incomplete(&self) -> bool {
        self.counters_were_lost() && !self.cpu.tree.is_from_cgroup
    }

    /// Whether some process may have been reaped by anything other than the keeper.
    fn some_process_ended_unobserved(&self) -> bool {
        let counters = &self.tree_counters;
        counters.reaped_child || counters.final_counters_missed || self.counters_were_lost()
    }

    /// An upper bound on the CPU time that is in no bucket, and so could belong to any of them.
    fn unidentified_cpu_seconds(&self) -> f64 {
        if self.tree_cpu_is_incomplete() {
            f64::INFINITY
        } else if self.some_process_ended_unobserved() {
            to_seconds(self.cpu.unattributed)
        } else {
            // Every process was seen to its end, so any difference is from the timing of the reads.
            0.0
        }
    }

    /// Whether processes like those in `counters` may have used a significant amount of CPU time
    /// unseen. That is assumed only if such processes were seen to start or exit.
    fn may_lack_processes(&self, counters: &UsageCounters) -> bool {
        counters.started_or_exited
            && is_significant(self.unidentified_cpu_seconds(), to_seconds(counters.cpu))
    }

    /// Whether samples alone may have missed some wakeups of the processes in `counters`.
    fn may_lack_wakeups(&self, counters: &UsageCounters) -> bool {
        counters.thread_exited
            || counters.final_counters_missed
            || self.may_lack_processes(counters)
    }

    fn sum(&self, buckets: &[BucketId]) -> UsageCounters {
        let mut sum = UsageCounters::default();
        for bucket in buckets {
            sum.add(&self.cpu.usage.get(*bucket));
        }
        sum
    }

    /// The CPU time of the buckets for which `predicate` holds, in nanoseconds.
    fn cpu_where(&self, predicate: impl Fn(&Bucket) -> bool) -> u64 {
        self.sum(&self.buckets.select(predicate)).cpu
    }
}

fn to_seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// Whether an amount that may be missing is too large to ignore beside the amount that was
/// measured.
fn is_significant(possibly_missing: f64, measured: f64) -> bool {
    possibly_missing > NEGLIGIBLE_FRACTION * measured
}

/// The mean RSS or footprint of `buckets`. No running process has a size of zero, so a mean of zero
/// is absent.
fn mean_size_reading(
    sizes: &TimeWeightedMean,
    buckets: &[BucketId],
    gap_if_unreadable: MeasurementGap,
) -> Reading {
    let Some(mean) = sizes.mean(buckets) else {
        return Reading::absent(MeasurementGap::TreeNeverSampled);
    };
    let has_unreadable = sizes.has_unreadable(buckets);
    let gap = has_unreadable.then_some(gap_if_unreadable);
    if mean == 0.0 {
        return Reading::absent(gap.unwrap_or(MeasurementGap::ProcessNeverSampled));
    }
    Reading::lower_bound_if(mean, gap)
}

/// The usage of a group that no process matched. Only the number of its processes is known.
fn unmatched_group_usage(processes: Reading, gap: MeasurementGap) -> Usage {
    let absent = || Reading::absent(gap);
    Usage {
        cpu: absent(),
        wakeups: absent(),
        writes: absent(),
        disk_writes: absent(),
        rss: absent(),
        peak_rss: absent(),
        private: absent(),
        private_growth: absent(),
        footprint: absent(),
        isolated_footprint: absent(),
        processes,
    }
}
