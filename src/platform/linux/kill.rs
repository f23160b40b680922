//! Sends a signal to a process, without the risk that its pid has been reused.

use rustix::process::{self, PidfdFlags};

use super::hidden_processes::{UNKNOWN_START, is_hidden, is_own_child};
use super::process_table::identify;
use crate::platform::process_id::ProcessId;
use crate::platform::signal::Signal;

/// Signals the process `id`, and never a later process with the same pid. Returns whether the
/// signal was sent, which it is not when the process is gone.
pub fn signal_process(id: ProcessId, signal: Signal) -> bool {
    let Some(pid) = process::Pid::from_raw(id.pid) else {
        return false;
    };
    let Some(signal) = signal.to_rustix() else {
        return false;
    };
    // A pidfd keeps referring to the process that had the pid when it was opened. So the order
    // matters: the check after opening it proves that it refers to the right process.
    let pidfd = process::pidfd_open(pid, PidfdFlags::empty());
    // A hidden process has no start time to compare. But the pid of a child is not reused until
    // this process has reaped it.
    let is_hidden_child =
        || (id.start == UNKNOWN_START || is_hidden(id.pid)) && is_own_child(id.pid);
    if identify(id.pid).ok() != Some(id) && !is_hidden_child() {
        return false;
    }
    match pidfd {
        Ok(pidfd) => process::pidfd_send_signal(pidfd, signal).is_ok(),
        // Old kernels have no pidfds.
        Err(_) => process::kill_process(pid, signal).is_ok(),
    }
}
