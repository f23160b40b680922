//! The name, executable, threads and pid namespace of this process.

use std::ffi::CString;
use std::path::PathBuf;

use super::proc_stat::ProcStat;
use crate::platform::process_id::own_pid;

/// The kernel gives its initial pid namespace this fixed inode number.
const INITIAL_PID_NAMESPACE: &str = "pid:[4026531836]";

pub fn own_thread_count() -> Option<u64> {
    ProcStat::read(own_pid()).map(|stat| stat.threads)
}

/// A path to the running binary, which stays valid even if a rebuild replaces its file.
pub fn own_executable() -> PathBuf {
    "/proc/self/exe".into()
}

/// Sets the name under which `ps` and the reports show this process.
pub fn set_process_name(name: &str) {
    if let Ok(name) = CString::new(name) {
        let _ = rustix::thread::set_name(&name);
    }
}

/// Whether this process sees the same pids as the kernel's drivers. In a container it does not.
pub fn in_host_pid_namespace() -> bool {
    std::fs::read_link("/proc/self/ns/pid")
        .is_ok_and(|namespace| namespace.as_os_str() == INITIAL_PID_NAMESPACE)
}

/// Names this boot and this pid namespace. A [`ProcessId`](crate::platform::ProcessId) that was
/// stored under another name says nothing about the processes here.
pub fn process_id_scope() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{} {}", boot.trim(), namespace.display()))
}
