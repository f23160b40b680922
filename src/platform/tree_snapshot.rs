//! What a backend reports about a process tree. CPU times are in nanoseconds, and sizes in bytes.
//!
//! The keeper is the helper process that starts the app, stays its parent and reaps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock::Moment;
use super::process_exit::ProcessExit;
use super::process_id::{Pid, ProcessId, ProcessIdentity};

/// The process at the top of a measured tree.
#[derive(Clone, Copy, Debug)]
pub enum TreeRoot {
    /// The tree is the descendants of this keeper. The keeper itself is not measured.
    Keeper(Pid),
    /// The tree is this process, which the runner did not start, and its descendants.
    Attached(ProcessId),
    /// The tree is a container that has yet to start. The scanner is given its first process then.
    Container,
}

/// How much a process has written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IoCounters {
    /// The bytes that the process asked to write, whether or not they reached a disk.
    pub writes: u64,
    /// The bytes that went to storage.
    pub disk_writes: u64,
}

/// How much a process has read.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ReadCounters {
    /// The bytes that its system calls read, which leaves out mapped files.
    pub reads: u64,
    /// The bytes that came from storage, for mapped files too.
    pub disk_reads: u64,
}

/// The state of one process at one moment. Its counters are totals since it started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProcessSample {
    pub id: ProcessId,
    pub parent: Pid,
    pub identity: Arc<ProcessIdentity>,
    /// The process has exited, or is exiting, and has not been reaped yet.
    pub ended: bool,
    /// The CPU time of the process itself, including its threads that have exited.
    pub cpu: u64,
    /// The CPU time of the children that it has reaped, and of those that they reaped. It may be
    /// rounded down to clock ticks.
    pub reaped_cpu: u64,
    /// A value that changes whenever the process reaps a child, however little CPU the child used.
    pub reap_marker: u64,
    /// The kernel reaps the children of this process, so their counters are lost when they exit.
    pub ignores_sigchld: bool,
    /// Includes reaped children. `None` without permission to read it.
    pub io: Option<IoCounters>,
    /// `None` without permission to read it.
    pub rss: Option<u64>,
    pub peak_rss: u64,
    /// Its anonymous memory, shared memory and swap, with every page counted in full. Unlike the
    /// footprint, it is up to date in every snapshot.
    pub anonymous: Option<u64>,
    /// Includes reaped children. `None` if it cannot be read, or if the system does not count it.
    pub reads: Option<ReadCounters>,
    /// Only valid if [`Snapshot::has_footprint`] is set.
    pub footprint: Footprint,
    /// `None` unless the threads were read again for this snapshot.
    pub threads: Option<ThreadSamples>,
}

/// The memory of one process, in which a page that several processes map is divided among them. A
/// size is `None` if it could not be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// All its memory. Processes outside the tree take their share of the pages that they map too.
    pub total: Option<u64>,
    /// Its anonymous memory, shared memory and swap, without the pages of files.
    pub private: Option<u64>,
    /// What `total` would be if no process outside the tree mapped the same pages.
    pub isolated: Option<u64>,
}

impl Footprint {
    /// A footprint that has no file pages, and that no other process shares.
    pub fn all_private(size: Option<u64>) -> Self {
        Self {
            total: size,
            private: size,
            isolated: size,
        }
    }
}

/// One reading of the threads of a process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ThreadSamples {
    pub live: Vec<ThreadSample>,
    /// A thread has exited since the previous reading. Only detected on a host without exit
    /// records.
    pub some_exited: bool,
}

/// One live thread. Its counters are totals since it started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ThreadSample {
    pub id: Pid,
    pub wakeups: u64,
    /// This and `cpu` are `None` where the system only counts for the whole process.
    pub name: Option<Arc<str>>,
    pub cpu: Option<u64>,
}

/// An exit record: the kernel's report on a thread that exited, anywhere on the host. The counters
/// cover that thread only.
#[derive(Clone, Debug, Default)]
pub struct TaskExit {
    /// The process that the thread belonged to.
    pub pid: Pid,
    pub thread: Pid,
    pub parent: Pid,
    pub name: String,
    /// The thread was the last of its process.
    pub last: bool,
    /// Lacks the time since the scheduler last updated the counter, which is at most one tick.
    pub cpu: u64,
    pub wakeups: u64,
    /// Rounded down to whole KiB.
    pub io: IoCounters,
    pub peak_rss: u64,
}

/// A process that the keeper reaped, with its exact final counters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReapedProcess {
    pub process: ProcessSample,
    /// The wakeups of all its threads, and of the children that it reaped.
    pub wakeups: u64,
    /// If its peak RSS is unknown, the size that the peak is known to be below. Otherwise it is 0.
    pub unknown_peak_limit: u64,
    /// Counters that only the scanner can interpret, because that takes its earlier readings of
    /// the process. On macOS this is the `rusage_info`; on Linux it is empty.
    pub raw: Vec<u64>,
    pub exit: ProcessExit,
    pub at: Moment,
}

/// The outcome of one attempt to reap a child without blocking.
pub enum ReapResult {
    Done(Box<ReapedProcess>),
    NoneHasExited,
    NoChildren,
}

/// A process tree at one moment, and the exits since the previous snapshot. Everything in `exits`
/// and `reaped` happened before `processes` was read.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub at: Moment,
    /// `None` on a host without exit records.
    pub exits: Option<Vec<TaskExit>>,
    /// The kernel dropped some exit records.
    pub exits_lost: bool,
    pub reaped: Vec<ReapedProcess>,
    pub processes: Vec<ProcessSample>,
    /// The CPU time of the whole tree since its launch, if the kernel keeps that total in a cgroup.
    pub total_cpu: Option<u64>,
    /// How much `total_cpu` grew while the processes were searched for and read. Their counters may
    /// differ from it by this much. It is measured only at the edge of a window.
    pub total_cpu_skew: u64,
    /// A process of the tree is outside the cgroup. This is checked only at the edge of a window.
    pub outside_cgroup: bool,
    pub hidden: HiddenProcesses,
    /// Some process on the host may have forked since the previous snapshot.
    pub forked: bool,
    /// The `footprint` of each process is up to date.
    pub has_footprint: bool,
    /// This system does not add the writes of a reaped child to the counters of its parent.
    pub reaping_loses_writes: bool,
    /// Counters that the backend keeps for the whole tree, each with the name of its metric.
    pub totals: Vec<(&'static str, TreeCounter)>,
}

/// The processes of the tree that are known to exist, but that the system does not let us read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HiddenProcesses {
    pub count: usize,
    /// One was reaped or became visible since the previous snapshot. All that it has used since it
    /// started then appears in the tree's counters at once.
    pub some_left: bool,
}

/// A count for the whole tree since its launch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TreeCounter {
    pub count: u64,
    /// Increases whenever `count` may have missed something.
    pub misses: u64,
}
