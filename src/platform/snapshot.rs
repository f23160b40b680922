//! What a backend reports about a process tree. CPU times are in nanoseconds, sizes in bytes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Moment, ProcessExit};

pub type Pid = i32;

/// A pid with its start time, which tells it from a later process that is given the same pid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: Pid,
    pub start: u64,
}

/// Where a tree starts.
#[derive(Clone, Copy, Debug)]
pub enum TreeRoot {
    /// Everything below this keeper, which is itself left out.
    Keeper(Pid),
    /// A process that is not ours, and everything below it.
    Attached(ProcessId),
}

/// What groups are matched against.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessIdentity {
    pub name: String,
    /// Unknown for a process that was never seen alive.
    pub cmdline: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IoCounters {
    pub writes: u64,
    pub disk_writes: u64,
}

/// One process at one moment. Counters run from its start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProcessSample {
    pub id: ProcessId,
    pub parent: Pid,
    pub identity: Arc<ProcessIdentity>,
    /// It has exited, or is doing so, and is not yet reaped.
    pub ended: bool,
    /// Its own, exited threads included.
    pub cpu: u64,
    /// That of the children it has reaped, and of theirs. May be rounded down to clock ticks.
    pub reaped_cpu: u64,
    /// Changes whenever it reaps a child, however little CPU that child used.
    pub reap_marker: u64,
    /// Its children are reaped by the kernel, and their counters go nowhere.
    pub ignores_sigchld: bool,
    /// Reaped children included. `None` where we may not read it.
    pub io: Option<IoCounters>,
    /// `None` where we may not read it.
    pub rss: Option<u64>,
    pub peak_rss: u64,
    /// Meaningful where the snapshot `has_footprint`. `None` where we may not read it.
    pub footprint: Option<u64>,
    /// Present when they were read anew for this snapshot.
    pub threads: Option<ThreadSamples>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ThreadSamples {
    /// The wakeups of each live thread.
    pub wakeups: Vec<(Pid, u64)>,
    /// Some thread has exited since the last reading. Only worked out where there are no exit records.
    pub some_exited: bool,
}

/// The kernel's record of a thread that exited, anywhere on the host. Counters are the thread's own.
#[derive(Clone, Debug, Default)]
pub struct TaskExit {
    pub pid: Pid,
    pub thread: Pid,
    pub parent: Pid,
    pub name: String,
    /// It was the last thread of its process.
    pub last: bool,
    /// Lacks the time since the scheduler last looked, which is at most one tick.
    pub cpu: u64,
    pub wakeups: u64,
    /// Rounded down to whole KiB.
    pub io: IoCounters,
    pub peak_rss: u64,
}

/// A process that the keeper reaped, with its exact and final counters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReapedProcess {
    pub process: ProcessSample,
    /// Those of all its threads, and of the children that it reaped.
    pub wakeups: u64,
    /// Counters that only the backend can make sense of, with what it has read of the process before.
    pub raw: Vec<u64>,
    pub exit: ProcessExit,
    pub at: Moment,
}

pub enum ReapResult {
    Done(Box<ReapedProcess>),
    NoneHasExited,
    NoChildren,
}

/// The tree at one moment. `exits` and `reaped` are what happened since the snapshot before; all of it
/// came before the sightings.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub at: Moment,
    /// `None` where the host gives no exit records.
    pub exits: Option<Vec<TaskExit>>,
    /// The kernel dropped some exit records.
    pub exits_lost: bool,
    pub reaped: Vec<ReapedProcess>,
    pub processes: Vec<ProcessSample>,
    /// The CPU of the whole tree since its launch, where the kernel keeps such a total.
    pub total_cpu: Option<u64>,
    /// Something on the host may have forked since the snapshot before.
    pub forked: bool,
    pub has_footprint: bool,
    /// A reaped child's writes are not added to its reaper's.
    pub reaping_loses_writes: bool,
    /// Counts that the backend keeps for the whole tree, by the name of their metric.
    pub totals: Vec<(&'static str, TreeCounter)>,
}

/// A count since the launch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TreeCounter {
    pub count: u64,
    /// Grows whenever something may have been missed.
    pub misses: u64,
}

/// Where the `process` collector's figures come from on this system.
pub struct MetricSources {
    pub system: &'static str,
    pub cpu: &'static str,
    pub footprint: &'static str,
    pub rss: &'static str,
    pub peak_rss: &'static str,
    pub wakeups: &'static str,
    pub idle_wakeups: &'static str,
    pub writes: &'static str,
    pub disk_writes: &'static str,
    pub cpu_proxy: &'static str,
    pub billed_proxy: &'static str,
    pub desktop: &'static str,
}

/// The sources that need privilege: each is usable, or there is the reason and what would enable it.
#[derive(Clone, Debug)]
pub struct Capabilities {
    pub cgroup: Result<(), String>,
    pub exit_records: Result<(), String>,
}
