//! Everything but memory that has been counted since the measurement window opened.

use super::bucket::PerBucket;
use super::counters::{ResidualCpu, UsageCounters};
use crate::platform::{Snapshot, TreeCounter};

/// Counters that the platform keeps for the whole tree, each with the name of its metric.
type NamedTreeCounters = Vec<(&'static str, TreeCounter)>;

/// The running totals of the current window.
pub struct WindowCounters {
    pub usage: PerBucket<UsageCounters>,
    /// The residual CPU of reapers that no longer exist, by the reaper's bucket. A reaper that
    /// still exists holds its own.
    pub residual_cpu_of_departed: PerBucket<ResidualCpu>,
    /// Every exit in the window came with an exit record.
    pub all_exits_recorded: bool,
    /// The window opened at the launch, so nothing that the tree did came before it.
    pub started_at_launch: bool,
    /// The lifetime wakeups of the processes that the keeper reaped, and of their descendants.
    pub wakeups_reaped_by_keeper: u64,
    /// A process disappeared, and its reaper is not one whose counters we read.
    pub reaped_outside_tree: bool,
    /// This system does not add a reaped child's writes to its reaper's.
    pub reaping_loses_writes: bool,
    /// The cgroup's CPU time since the launch, in nanoseconds, when the window opened.
    pub cgroup_cpu_at_start: Option<u64>,
    /// The same in the latest snapshot. It is `None` for a tree that has no cgroup.
    pub cgroup_cpu_now: Option<u64>,
    pub platform_totals_at_start: NamedTreeCounters,
    pub platform_totals_now: NamedTreeCounters,
}

impl WindowCounters {
    pub fn new() -> Self {
        Self {
            usage: PerBucket::default(),
            residual_cpu_of_departed: PerBucket::default(),
            all_exits_recorded: true,
            started_at_launch: false,
            wakeups_reaped_by_keeper: 0,
            reaped_outside_tree: false,
            reaping_loses_writes: false,
            cgroup_cpu_at_start: Some(0),
            cgroup_cpu_now: None,
            platform_totals_at_start: Vec::new(),
            platform_totals_now: Vec::new(),
        }
    }

    /// Records the parts of `snapshot` that describe the tree as a whole.
    pub fn record_tree_totals(&mut self, snapshot: &Snapshot) {
        self.all_exits_recorded &= snapshot.exits.is_some() && !snapshot.exits_lost;
        self.cgroup_cpu_now = snapshot.total_cpu;
        self.reaping_loses_writes = snapshot.reaping_loses_writes;
        self.platform_totals_now = snapshot.totals.clone();
        for reaped in &snapshot.reaped {
            self.wakeups_reaped_by_keeper += reaped.wakeups;
        }
    }

    /// Starts a new window at the latest snapshot.
    pub fn reset(&mut self) {
        self.usage.clear();
        self.residual_cpu_of_departed.clear();
        self.all_exits_recorded = true;
        self.started_at_launch = false;
        self.wakeups_reaped_by_keeper = 0;
        self.reaped_outside_tree = false;
        self.cgroup_cpu_at_start = self.cgroup_cpu_now;
        self.platform_totals_at_start = self.platform_totals_now.clone();
    }

    /// The CPU time that the cgroup counted in this window, in nanoseconds.
    pub fn cgroup_cpu(&self) -> Option<u64> {
        let at_start = self.cgroup_cpu_at_start?;
        Some(self.cgroup_cpu_now?.saturating_sub(at_start))
    }

    /// The CPU time in all buckets, in nanoseconds. It does not include residual CPU.
    pub fn cpu_in_buckets(&self) -> u64 {
        self.usage.values().map(|counters| counters.cpu).sum()
    }
}
