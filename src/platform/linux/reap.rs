//! Lets the keeper adopt orphaned processes, and reap its children with their final counters.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use rustix::process;

use super::clocks::process_cpu_time;
use super::hidden_processes::UNKNOWN_START;
use super::proc_stat::ProcStat;
use super::process_table::identify;
use super::procfs::{self, BYTES_PER_KIB};
use crate::platform::clock::Moment;
use crate::platform::process_id::{Pid, ProcessId, ProcessIdentity, own_pid};
use crate::platform::resource_usage::{ResourceUsage, getrusage, zeroed_rusage};
use crate::platform::tree_snapshot::{IoCounters, ProcessSample, ReapResult, ReapedProcess};

/// The name in reports of a process that `/proc` did not show.
const HIDDEN_PROCESS_NAME: &str = "(hidden)";

/// Makes this process a keeper, and returns its id. It leaves the runner's session, so that Ctrl-C
/// does not reach it, and becomes the parent of any of its descendants that are orphaned.
pub fn become_keeper() -> io::Result<ProcessId> {
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    identify(own_pid())
}

/// Sets whether this process adopts its orphaned descendants. While it does, the children of a
/// keeper that dies become its own.
pub fn set_subreaper(enabled: bool) {
    let _ = process::set_child_subreaper(enabled.then(process::getpid));
}

/// Reaps one child that has exited, if there is one. Does not block.
pub fn reap() -> ReapResult {
    match peek_exited_child() {
        Ok(Some(pid)) => ReapResult::Done(Box::new(reap_zombie(pid))),
        Ok(None) => ReapResult::NoneHasExited,
        Err(_) => ReapResult::NoChildren,
    }
}

/// Finds a child that has exited, and leaves it a zombie so that its counters can still be read.
/// Fails if this process has no children.
fn peek_exited_child() -> io::Result<Option<Pid>> {
    // SAFETY: `siginfo_t` is plain data, for which all zeroes is a valid value.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    let options = libc::WEXITED | libc::WNOWAIT | libc::WNOHANG | libc::__WALL;
    // SAFETY: the pointer is to a live `siginfo_t`, which the call only writes.
    if unsafe { libc::waitid(libc::P_ALL, 0, &mut info, options) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `waitid` has either filled in the pid or left it zero.
    let pid = unsafe { info.si_pid() };
    Ok((pid != 0).then_some(pid))
}

/// Reads the final counters of the zombie `pid`, and reaps it.
fn reap_zombie(pid: Pid) -> ReapedProcess {
    let at = Moment::now();
    let mut buffer = Vec::new();
    let stat = ProcStat::read_with_buffer(pid, &mut buffer).unwrap_or(ProcStat {
        id: ProcessId {
            pid,
            start: UNKNOWN_START,
        },
        name: HIDDEN_PROCESS_NAME.into(),
        ..ProcStat::default()
    });
    let cpu = process_cpu_time(pid).unwrap_or(0);

    // Only a privileged reader may open a zombie's `io` file. But reaping adds the zombie's I/O to
    // this process's own counters, so the difference in those gives it.
    let io_before = read_own_io(&mut buffer);
    let (status, rusage) = wait_for(pid);
    let io_after = read_own_io(&mut buffer);
    let io = io_after.zip(io_before).map(|(after, before)| IoCounters {
        writes: after.writes - before.writes,
        disk_writes: after.disk_writes - before.disk_writes,
    });

    // This covers the zombie together with the children that it reaped, if it reaped any.
    let usage = ResourceUsage::from(&rusage);
    let reaped_cpu = if stat.reaped_faults == 0 {
        0
    } else {
        (usage.cpu.as_nanos() as u64).saturating_sub(cpu)
    };
    let inherited_limit = inherited_peak_limit(&mut buffer);
    let peak_rss = rusage.ru_maxrss as u64 * BYTES_PER_KIB;
    let is_own_peak = peak_rss > inherited_limit;
    let process = ProcessSample {
        id: stat.id,
        parent: stat.parent,
        identity: Arc::new(ProcessIdentity {
            name: stat.name,
            cmdline: None,
        }),
        ended: true,
        cpu,
        reaped_cpu,
        reap_marker: stat.reaped_faults,
        ignores_sigchld: stat.ignores_sigchld,
        io,
        peak_rss: if is_own_peak { peak_rss } else { 0 },
        ..ProcessSample::default()
    };
    ReapedProcess {
        process,
        wakeups: usage.wakeups,
        unknown_peak_limit: if is_own_peak { 0 } else { peak_rss },
        raw: Vec::new(),
        exit: status.into(),
        at,
    }
}

fn wait_for(pid: Pid) -> (ExitStatus, libc::rusage) {
    let mut status = 0;
    let mut rusage = zeroed_rusage();
    // SAFETY: both pointers are to live values, which the call only writes.
    unsafe { libc::wait4(pid, &mut status, libc::__WALL, &mut rusage) };
    (ExitStatus::from_raw(status), rusage)
}

fn read_own_io(buffer: &mut Vec<u8>) -> Option<IoCounters> {
    procfs::parse_io(procfs::read_path("/proc/self/io", buffer).ok()?)
}

/// The highest peak RSS, in bytes, that a child may have from this process and not from its own program.
///
/// A child's peak starts from that of the memory that it had before its `exec`. The kernel takes that
/// from approximate counters, so it can be somewhat above the peak that `status` shows.
fn inherited_peak_limit(buffer: &mut Vec<u8>) -> u64 {
    let own_status = procfs::read_path("/proc/self/status", buffer).ok();
    let own_peak_kib = own_status
        .and_then(|status| procfs::number_after_key(status, "VmHWM:"))
        .unwrap_or(getrusage(libc::RUSAGE_SELF).ru_maxrss as u64);
    (own_peak_kib + own_peak_kib / 4) * BYTES_PER_KIB
}
