//! The reasons why a figure of a process tree is only a lower bound, or is absent.

use crate::platform::EXIT_RECORDS_REMEDY;

/// What kept a figure from being measured in full. The message is stored with the reading.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum MeasurementGap {
    /// A process ignores `SIGCHLD`, so the kernel discarded the counters of its children.
    #[error(
        "a process does not wait for its children, so the kernel discards their resource usage"
    )]
    ChildrenAutoReaped,
    #[error("processes exited between samples, so their final counters were not read")]
    FinalCountersMissed,
    /// The peak that the kernel reports for a reaped process is at least that of its keeper.
    #[error(
        "the final peak of a program that stays below about 12 MB cannot be read at its exit{EXIT_RECORDS_REMEDY}"
    )]
    PeakBelowKeepers,
    /// Wakeups are read per thread, and `/proc` keeps no count for a thread that has exited.
    #[error(
        "threads or processes exited between samples, so their counters were lost{EXIT_RECORDS_REMEDY}"
    )]
    ThreadCountersLost,
    #[error("this user lacks permission to read the counter of at least one process")]
    PermissionDenied,
    #[error("/proc is mounted with hidepid, and hides some of the app's processes from this user")]
    HiddenProcess,
    /// The kernel is older than Linux 5.3, or a process has a huge mapping that is mostly empty.
    #[error("the memory of at least one process could not be divided by kind")]
    MemoryKindsUnknown,
    /// A group matches on the command line, which exit records do not have.
    #[error("some processes exited before their command line could be read")]
    CommandLineUnknown,
    /// Children were reaped, but `/proc` rounded their CPU time down to zero.
    #[error("the child processes used less CPU time than one kernel clock tick")]
    BelowClockTick,
    #[error("no process matched the group")]
    NoMatchingProcess,
    #[error(
        "no process that was seen matched the group, but some were too short-lived to be \
        named{EXIT_RECORDS_REMEDY}"
    )]
    UnnamedProcesses,
    /// Exit records give a name, but no command line.
    #[error(
        "no process that was seen matched the group, but some were too short-lived for their \
        command line to be read; match them by `name`"
    )]
    UnknownCommandLines,
    /// No snapshot showed a running process anywhere in the tree.
    #[error("the program exited before it could be sampled")]
    TreeNeverSampled,
    /// The tree was sampled, but none of these processes was running at the time.
    #[error("no matching process was running when a sample was taken")]
    ProcessNeverSampled,
    #[error("a slope needs {0} samples; lengthen the window or shorten `protocol.interval`")]
    TooFewSamples(usize),
}
