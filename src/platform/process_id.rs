//! The types that identify a process.

use serde::{Deserialize, Serialize};

pub type Pid = i32;

/// Identifies one process, even after the kernel has given its pid to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: Pid,
    /// The start time in clock ticks on Linux, and the kernel's unique id for the process on macOS.
    /// On both, a later process never has a smaller value.
    pub start: u64,
}

/// The name and command line of a process, which a scenario's process groups are matched against.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessIdentity {
    pub name: String,
    /// `None` for a process that was never seen alive.
    pub cmdline: Option<String>,
}

pub(super) fn own_pid() -> Pid {
    std::process::id() as Pid
}
