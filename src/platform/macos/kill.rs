//! Sends a signal to a process, after checking that its pid has not been reused.

use rustix::process;

use super::process_table::identify;
use crate::platform::process_id::ProcessId;
use crate::platform::signal::Signal;

/// Signals the process `id`, unless another process now has its pid. Returns whether the signal was
/// sent, which it is not when the process is gone.
pub fn signal_process(id: ProcessId, signal: Signal) -> bool {
    let Some(pid) = process::Pid::from_raw(id.pid) else {
        return false;
    };
    let Some(signal) = signal.to_rustix() else {
        return false;
    };
    if identify(id.pid).ok() != Some(id) {
        return false;
    }
    process::kill_process(pid, signal).is_ok()
}
