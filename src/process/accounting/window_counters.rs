//! Everything but memory that has been counted since the measurement window opened.

use super::bucket::PerBucket;
use super::counters::{ResidualCpu, UsageCounters};
use super::thread_usage::ThreadUsage;
use crate::platform::{HiddenProcesses, Snapshot, TreeCounter};

/// Counters that the platform keeps for the whole tree, each with the name of its metric.
type NamedTreeCounters = Vec<(&'static str, TreeCounter)>;

/// The running totals of the current window.
pub struct WindowCounters {
    pub usage: PerBucket<UsageCounters>,
    pub threads: ThreadUsage,
    /// The residual CPU of reapers that no longer exist, by the reaper's bucket. A reaper that
    /// still exists holds its own.
    pub residual_cpu_of_departed: PerBucket<ResidualCpu>,
    /// Every exit in the window came with an exit record.
    pub all_exits_recorded: bool,
    /// The window opened at the launch, so nothing that the tree did came before it.
    pub started_at_launch: bool,
    /// The lifetime wakeups of the processes that the keeper reaped, and of their descendants.
    pub wakeups_reaped_by_keeper: u64,
    /// The highest peak RSS that one of those processes may have had unseen.
    pub unknown_peak_limit: u64,
    /// A process disappeared, and its reaper is not one whose counters we read.
    pub reaped_outside_tree: bool,
    /// This system does not add a reaped child's writes to its reaper's.
    pub reaping_loses_writes: bool,
    /// The cgroup's CPU time since the launch, in nanoseconds, when the window opened.
    pub cgroup_cpu_at_start: Option<u64>,
    /// The same in the latest snapshot. It is `None` for a tree that has no cgroup.
    pub cgroup_cpu_now: Option<u64>,
    /// The [`Snapshot::total_cpu_skew`] of the window's first snapshot, and of its latest.
    cgroup_skew_at_start: u64,
    cgroup_skew_now: u64,
    /// A process was seen outside the cgroup in this window.
    pub left_cgroup: bool,
    /// The most processes that were hidden at one time in this window, and whether any left.
    pub hidden: HiddenProcesses,
    /// What the latest snapshot says of those two. The next window starts from that.
    outside_cgroup_now: bool,
    hidden_count_now: usize,
    pub platform_totals_at_start: NamedTreeCounters,
    pub platform_totals_now: NamedTreeCounters,
}

impl WindowCounters {
    pub fn new() -> Self {
        Self {
            usage: PerBucket::default(),
            threads: ThreadUsage::default(),
            residual_cpu_of_departed: PerBucket::default(),
            all_exits_recorded: true,
            started_at_launch: false,
            wakeups_reaped_by_keeper: 0,
            unknown_peak_limit: 0,
            reaped_outside_tree: false,
            reaping_loses_writes: false,
            cgroup_cpu_at_start: Some(0),
            cgroup_cpu_now: None,
            cgroup_skew_at_start: 0,
            cgroup_skew_now: 0,
            left_cgroup: false,
            hidden: HiddenProcesses::default(),
            outside_cgroup_now: false,
            hidden_count_now: 0,
            platform_totals_at_start: Vec::new(),
            platform_totals_now: Vec::new(),
        }
    }

    /// Records the parts of `snapshot` that describe the tree as a whole.
    pub fn record_tree_totals(&mut self, snapshot: &Snapshot) {
        self.all_exits_recorded &= snapshot.exits.is_some() && !snapshot.exits_lost;
        self.cgroup_cpu_now = snapshot.total_cpu;
        self.cgroup_skew_now = snapshot.total_cpu_skew;
        self.outside_cgroup_now = snapshot.outside_cgroup;
        self.left_cgroup |= snapshot.outside_cgroup;
        self.hidden_count_now = snapshot.hidden.count;
        self.hidden.count = self.hidden.count.max(snapshot.hidden.count);
        // An exit record brings in the whole life of a hidden process even before it is reaped.
        let may_have_record = snapshot.hidden.count > 0 && snapshot.exits.is_some();
        self.hidden.some_left |= snapshot.hidden.some_left || may_have_record;
        self.reaping_loses_writes = snapshot.reaping_loses_writes;
        self.platform_totals_now = snapshot.totals.clone();
        for reaped in &snapshot.reaped {
            self.wakeups_reaped_by_keeper += reaped.wakeups;
            self.unknown_peak_limit = self.unknown_peak_limit.max(reaped.unknown_peak_limit);
        }
    }

    /// Starts a new window at the latest snapshot.
    pub fn reset(&mut self) {
        self.usage.clear();
        self.threads = ThreadUsage::default();
        self.residual_cpu_of_departed.clear();
        self.all_exits_recorded = true;
        self.started_at_launch = false;
        self.wakeups_reaped_by_keeper = 0;
        self.unknown_peak_limit = 0;
        self.reaped_outside_tree = false;
        self.left_cgroup = self.outside_cgroup_now;
        self.hidden = HiddenProcesses {
            count: self.hidden_count_now,
            some_left: false,
        };
        self.cgroup_skew_at_start = self.cgroup_skew_now;
        self.cgroup_cpu_at_start = self.cgroup_cpu_now;
        self.platform_totals_at_start = self.platform_totals_now.clone();
    }

    /// The CPU time that the cgroup counted in this window, in nanoseconds.
    pub fn cgroup_cpu(&self) -> Option<u64> {
        let at_start = self.cgroup_cpu_at_start?;
        Some(self.cgroup_cpu_now?.saturating_sub(at_start))
    }

    /// By how much the cgroup and the processes may differ because they were not read at one time.
    pub fn cgroup_skew(&self) -> u64 {
        self.cgroup_skew_at_start + self.cgroup_skew_now
    }

    /// The CPU time in all buckets, in nanoseconds. It does not include residual CPU.
    pub fn cpu_in_buckets(&self) -> u64 {
        self.usage.values().map(|counters| counters.cpu).sum()
    }
}
