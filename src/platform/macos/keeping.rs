//! The keeper's system calls. Orphans go to launchd, so it follows them and cannot reap them.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, OnceLock};

use rustix::process;

use super::family::{Family, descendants};
use super::{Cgroup, calls};
use crate::platform::workload::empty_rusage;
use crate::platform::{
    Moment, Pid, ProcessId, ProcessIdentity, ProcessSample, ReapResult, ReapedProcess, Signal,
};

static KEPT: OnceLock<(ProcessId, Arc<Family>)> = OnceLock::new();

fn identify(pid: Pid) -> io::Result<ProcessId> {
    calls::row(pid)
        .map(|row| row.id)
        .ok_or_else(|| io::Error::other(format!("libproc knows no process {pid}")))
}

pub fn become_keeper() -> io::Result<ProcessId> {
    process::setsid()?;
    let id = identify(std::process::id() as Pid)?;
    // An orphan's exit wakes the keeper as a child's does.
    let family = Family::follow(id, || {
        _ = process::kill_process(process::getpid(), process::Signal::CHILD)
    })?;
    Ok(KEPT.get_or_init(|| (id, family)).0)
}

/// Starts `command` in a session of its own. It is never in a cgroup.
pub fn spawn(command: &mut Command, _: Option<&Cgroup>) -> io::Result<(ProcessId, bool)> {
    let apart = || {
        // An ignored signal stays ignored across `exec`.
        for signal in 1..32 {
            // SAFETY: restoring the default installs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(process::setsid().map(drop)?)
    };
    // SAFETY: `signal` and `setsid` are async-signal-safe, and nothing is allocated.
    let child = unsafe { command.pre_exec(apart) }.spawn()?;
    KEPT.get().inspect(|(_, family)| _ = family.members());
    Ok((identify(child.id() as Pid)?, false))
}

/// Reaps one child that has exited, if there is one. There are no children only once the orphans are gone too.
pub fn reap() -> ReapResult {
    // SAFETY: `siginfo_t` is plain data, for which all zeroes is a valid value.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live `siginfo_t`, which the call only writes.
    let childless = unsafe {
        libc::waitid(
            libc::P_ALL,
            0,
            &mut info,
            libc::WEXITED | libc::WNOWAIT | libc::WNOHANG,
        )
    } != 0;
    if childless
        && KEPT
            .get()
            .is_none_or(|(id, _)| descendants(&[*id]).is_empty())
    {
        return ReapResult::NoChildren;
    }
    // `waitid` also tells of a child that has only stopped.
    let exited = [libc::CLD_EXITED, libc::CLD_KILLED, libc::CLD_DUMPED].contains(&info.si_code);
    if childless || info.si_pid == 0 || !exited {
        return ReapResult::NoneHasExited;
    }
    let (pid, at) = (info.si_pid, Moment::now());
    let (row, words) = (calls::row(pid).unwrap_or_default(), calls::words(pid));
    let (mut status, mut usage) = (0, empty_rusage());
    // SAFETY: both pointers are to live values, which the call only writes.
    unsafe { libc::wait4(pid, &mut status, 0, &mut usage) };
    let process = ProcessSample {
        id: ProcessId { pid, ..row.id },
        parent: row.parent,
        identity: Arc::new(ProcessIdentity {
            name: row.name,
            cmdline: None,
        }),
        ended: true,
        // In bytes here, where Linux has KiB.
        peak_rss: usage.ru_maxrss as u64,
        ..ProcessSample::default()
    };
    ReapResult::Done(Box::new(ReapedProcess {
        process,
        wakeups: 0,
        raw: words,
        exit: ExitStatus::from_raw(status).into(),
        at,
    }))
}

/// Signals that process, unless its pid has gone to another. `false` when it is gone.
pub fn signal_process(id: ProcessId, signal: Signal) -> bool {
    let target = process::Pid::from_raw(id.pid).zip(process::Signal::from_named_raw(signal.0));
    target.is_some_and(|(pid, signal)| {
        identify(id.pid).is_ok_and(|found| found == id)
            && process::kill_process(pid, signal).is_ok()
    })
}
