//! The amounts that are summed per process and per bucket. CPU times are in nanoseconds.

use super::bucket::BucketId;

/// What one process or one bucket used, and the events that may make those counts incomplete. Each
/// flag says that the event happened to at least one of the processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct UsageCounters {
    pub cpu: u64,
    pub wakeups: u64,
    /// In bytes. It is signed because what was counted already for a reaped child is subtracted
    /// from its reaper.
    pub writes: i64,
    /// In bytes, and signed for the same reason as `writes`.
    pub disk_writes: i64,
    /// A process existed at some time in the window.
    pub had_process: bool,
    /// A process started or exited, so similar ones may have run entirely between two snapshots.
    pub started_or_exited: bool,
    /// A process was reaped by its parent and not by the keeper, so its final counters were not
    /// read.
    pub final_counters_missed: bool,
    /// A process reaped a child.
    pub reaped_child: bool,
    /// A process ignores `SIGCHLD` and may have had children. The kernel reaps such children
    /// itself, and discards their counters.
    pub children_auto_reaped: bool,
    /// A thread exited. Its latest wakeups are known only if there is an exit record.
    pub thread_exited: bool,
    /// The I/O counters of a process could not be read.
    pub io_unreadable: bool,
}

impl UsageCounters {
    pub fn add(&mut self, other: &Self) {
        self.cpu += other.cpu;
        self.wakeups += other.wakeups;
        self.writes += other.writes;
        self.disk_writes += other.disk_writes;
        self.had_process |= other.had_process;
        self.started_or_exited |= other.started_or_exited;
        self.final_counters_missed |= other.final_counters_missed;
        self.reaped_child |= other.reaped_child;
        self.children_auto_reaped |= other.children_auto_reaped;
        self.thread_exited |= other.thread_exited;
        self.io_unreadable |= other.io_unreadable;
    }
}

/// What one process has added to its bucket in this window, so that it can be taken out again.
#[derive(Clone, Copy, Debug, Default)]
pub struct MovableUsage {
    cpu: u64,
    wakeups: u64,
    writes: i64,
    disk_writes: i64,
}

impl MovableUsage {
    pub fn add(&mut self, usage: &UsageCounters) {
        self.cpu += usage.cpu;
        self.wakeups += usage.wakeups;
        self.writes += usage.writes;
        self.disk_writes += usage.disk_writes;
    }

    /// `from` must be the counters that this usage was added to.
    pub fn transfer(self, from: &mut UsageCounters, to: &mut UsageCounters) {
        from.cpu -= self.cpu;
        from.wakeups -= self.wakeups;
        from.writes -= self.writes;
        from.disk_writes -= self.disk_writes;
        to.cpu += self.cpu;
        to.wakeups += self.wakeups;
        to.writes += self.writes;
        to.disk_writes += self.disk_writes;
    }
}

/// The CPU time of a reaper's descendants that was never counted on the descendants themselves: the
/// growth of its `cutime` and `cstime`, minus what was counted already for the processes it reaped.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResidualCpu {
    /// It can be negative, because `/proc` rounds `cutime` and `cstime` down to clock ticks.
    pub nanoseconds: i64,
    pub source: ResidualSource,
    /// How many reapers this is the sum of. Rounding can put each one off by two clock ticks.
    pub reaper_count: u32,
}

impl ResidualCpu {
    pub fn add(&mut self, other: Self) {
        self.nanoseconds += other.nanoseconds;
        self.source = self.source.merge(other.source);
        self.reaper_count += other.reaper_count;
    }

    /// Whether any process was reaped. If none was, there is no residual.
    pub fn has_reaper(&self) -> bool {
        self.reaper_count > 0
    }

    pub fn clamped_to_zero(&self) -> u64 {
        self.nanoseconds.max(0) as u64
    }
}

/// Which processes used a [`ResidualCpu`], as far as exit records show.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ResidualSource {
    /// No known process has been reaped.
    #[default]
    NoneKnown,
    /// Every known process that was reaped had an exit record, and they had the same name.
    SingleName {
        /// Their bucket. If they were in several, it is `without_cmdline`.
        bucket: BucketId,
        /// The bucket that each would be in if no sample had shown its command line.
        without_cmdline: BucketId,
    },
    /// They differed in their names or their ancestors, or one of them had no exit record.
    Ambiguous,
}

impl ResidualSource {
    /// The source of the sum of two residuals.
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::NoneKnown, source) | (source, Self::NoneKnown) => source,
            _ if self == other => self,
            (
                Self::SingleName {
                    without_cmdline, ..
                },
                Self::SingleName {
                    without_cmdline: other,
                    ..
                },
            ) if without_cmdline == other => Self::SingleName {
                bucket: without_cmdline,
                without_cmdline,
            },
            _ => Self::Ambiguous,
        }
    }
}
