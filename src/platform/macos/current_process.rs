//! The name, executable and threads of this process.

use std::path::PathBuf;

use super::proc_info;
use crate::platform::process_id::own_pid;

pub fn own_thread_count() -> Option<u64> {
    proc_info::thread_count(own_pid())
}

/// The path of the running binary.
pub fn own_executable() -> PathBuf {
    std::env::current_exe().unwrap_or("runner".into())
}

/// Does nothing. On macOS a process is named by its first argument, and cannot rename itself.
pub fn set_process_name(_name: &str) {}

/// Always true, because macOS has no pid namespaces.
pub fn in_host_pid_namespace() -> bool {
    true
}
