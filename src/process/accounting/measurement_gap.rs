//! The reasons why a figure of a process tree is only a lower bound, or is absent.

/// What kept a figure from being measured in full. The message is stored with the reading.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum MeasurementGap {
    /// A process ignores `SIGCHLD`, so the kernel discarded the counters of its children.
    #[error("a process does not wait for its children, so what they used is not kept")]
    ChildrenAutoReaped,
    #[error("processes ended between samples, and their last counts were not seen")]
    FinalCountersMissed,
    /// Wakeups are read per thread, and `/proc` keeps no count for a thread that has exited.
    #[error("threads or processes exited between samples, and their counts went with them")]
    ThreadCountersLost,
    #[error("the kernel does not let this user read it for some process")]
    PermissionDenied,
    /// A group matches on the command line, which exit records do not have.
    #[error("some processes ended before their command line was seen")]
    CommandLineUnknown,
    /// Children were reaped, but `/proc` rounded their CPU time down to zero.
    #[error("the children used less than the kernel's clock tick")]
    BelowClockTick,
    #[error("no process matched the group")]
    NoMatchingProcess,
    /// No snapshot showed a running process anywhere in the tree.
    #[error("the program ended before it could be sampled")]
    TreeNeverSampled,
    /// The tree was sampled, but none of these processes was running at the time.
    #[error("no sample caught such a process alive")]
    ProcessNeverSampled,
}
