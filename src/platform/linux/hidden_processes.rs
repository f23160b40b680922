//! Finds the processes that a `/proc` with `hidepid` does not show.
//!
//! It hides every process that the reader may not trace: one of another user, a setuid program, or
//! one that has made itself undumpable, as ssh-agent does. System calls that take a pid still work
//! on such a process, so it can be found by trying pids.

use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;

use rustix::process::{self, PidfdFlags, WaitId, WaitIdOptions};

use super::clocks::process_cpu_time;
use super::mounts::proc_hides_processes;
use super::new_pids::read_latest_pid;
use super::procfs;
use crate::platform::process_id::{Pid, ProcessId, own_pid};

/// Stands for the start time of a hidden process, which only `/proc` gives.
pub const UNKNOWN_START: u64 = u64::MAX;
/// The kernel's upper limit for `pid_max`.
const PID_MAX_LIMIT: Pid = 1 << 22;

/// Whether the process `pid` exists although `/proc` does not show it.
pub fn is_hidden(pid: Pid) -> bool {
    let exists = || process_cpu_time(pid).is_some();
    // The second check rules out a process that was reaped just before the file was opened.
    exists() && File::open(format!("/proc/{pid}/stat")).is_err() && exists()
}

/// Whether `pid` is a child of this process, running or not.
pub fn is_own_child(pid: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    process::Pid::from_raw(pid)
        .is_some_and(|pid| process::waitid(WaitId::Pid(pid), options).is_ok())
}

/// The children of this process that `/proc` does not show.
pub fn own_hidden_children() -> Vec<ProcessId> {
    if !proc_hides_processes() {
        return Vec::new();
    }
    // Pids may have wrapped around any number of times, so all of them are tried.
    all_pids()
        .filter(|pid| *pid != own_pid() && is_own_child(*pid) && is_hidden(*pid))
        .map(|pid| ProcessId {
            pid,
            start: UNKNOWN_START,
        })
        .collect()
}

/// Searches the pids that the kernel has allocated recently for hidden processes.
pub struct HiddenPidFinder {
    /// The latest pid at the search before the previous one. `None` means that all are tried.
    latest_two_searches_ago: Option<Pid>,
    latest_one_search_ago: Option<Pid>,
}

impl HiddenPidFinder {
    /// The first search tries the pids that were allocated after `oldest`, or else all pids.
    pub fn new(oldest: Option<Pid>) -> Self {
        Self {
            latest_two_searches_ago: oldest,
            latest_one_search_ago: oldest,
        }
    }

    /// Returns hidden processes from anywhere on the host. Each pid is tried in two searches,
    /// because a process may hide itself a moment after it starts.
    pub fn search(&mut self) -> Vec<Pid> {
        let loadavg = File::open("/proc/loadavg").ok();
        let latest = loadavg.and_then(|file| read_latest_pid(&file, &mut Vec::new()));
        let pids = match (self.latest_two_searches_ago, latest) {
            (Some(oldest), Some(latest)) if oldest <= latest => oldest + 1..=latest,
            _ => all_pids(),
        };
        self.latest_two_searches_ago = self.latest_one_search_ago.or(latest);
        self.latest_one_search_ago = latest;
        pids.filter(|pid| is_hidden(*pid)).collect()
    }
}

fn all_pids() -> RangeInclusive<Pid> {
    let text = fs::read("/proc/sys/kernel/pid_max").unwrap_or_default();
    1..=procfs::first_number(&text).map_or(PID_MAX_LIMIT, |pid_max| pid_max as Pid)
}

/// The parent of any process. Returns `None` before Linux 6.13, which added this request.
pub fn parent_of(pid: Pid) -> Option<Pid> {
    let pidfd = process::pidfd_open(process::Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
    // SAFETY: `pidfd_info` is plain data, for which all zeroes is a valid value.
    let mut info: libc::pidfd_info = unsafe { std::mem::zeroed() };
    info.mask = libc::PIDFD_INFO_PID.into();
    // SAFETY: the pointer is to a live `pidfd_info`, whose size is encoded in the request.
    let result = unsafe { libc::ioctl(pidfd.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info) };
    (result == 0).then_some(info.ppid as Pid)
}

/// Whether this user may signal `pid`, which usually means that this user started it.
pub fn may_signal(pid: Pid) -> bool {
    process::Pid::from_raw(pid).is_some_and(|pid| process::test_kill_process(pid).is_ok())
}
