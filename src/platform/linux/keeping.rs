//! The keeper's system calls: adopting orphans, starting the program, reaping with final counters.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use rustix::process::{self, PidfdFlags};

use super::Cgroup;
use super::procfs::{self, Stat};
use crate::platform::workload::{ResourceUsage, empty_rusage, rusage};
use crate::platform::{
    IoCounters, Moment, Pid, ProcessId, ProcessIdentity, ProcessSample, ReapResult, ReapedProcess,
    Signal,
};

/// Leaves the runner's session, so that Ctrl-C does not reach us, and adopts all orphans below us.
pub fn become_keeper() -> io::Result<ProcessId> {
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    identify(std::process::id() as Pid)
}

fn identify(pid: Pid) -> io::Result<ProcessId> {
    Stat::of(pid, &mut Vec::new())
        .map(|stat| stat.id)
        .ok_or_else(|| io::Error::other("cannot read /proc"))
}

/// Forks straight into the cgroup. Moving there afterwards would wait on a kernel lock for milliseconds.
///
/// # Safety
/// As for `fork`: if the caller has other threads, the child may only make async-signal-safe calls.
unsafe fn fork_into(cgroup: &File) -> io::Result<Pid> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    // `struct clone_args`: flags, exit_signal and cgroup are its first, fifth and eleventh fields.
    let arguments: [u64; 11] = [
        CLONE_INTO_CGROUP,
        0,
        0,
        0,
        libc::SIGCHLD as u64,
        0,
        0,
        0,
        0,
        0,
        cgroup.as_raw_fd() as u64,
    ];
    // SAFETY: the arguments are live and of the stated size. Without CLONE_VM the child gets a copy of memory.
    match unsafe {
        libc::syscall(
            libc::SYS_clone3,
            arguments.as_ptr(),
            size_of_val(&arguments),
        )
    } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid as Pid),
    }
}

pub(super) fn try_cgroup(cgroup: &File) -> io::Result<()> {
    // SAFETY: the child calls nothing but `_exit`.
    let child = match unsafe { fork_into(cgroup) }? {
        // SAFETY: `_exit` is async-signal-safe and runs none of our destructors.
        0 => unsafe { libc::_exit(0) },
        pid => process::Pid::from_raw(pid),
    };
    rustix::io::retry_on_intr(|| process::waitpid(child, process::WaitOptions::empty()))?;
    Ok(())
}

/// Starts `command` in a session of its own, inside `cgroup` if that can be made. Returns the process and
/// whether it is in the cgroup. Only for a process with a single thread, which is checked.
pub fn spawn(command: &mut Command, cgroup: Option<&Cgroup>) -> io::Result<(ProcessId, bool)> {
    if Stat::of(std::process::id() as Pid, &mut Vec::new()).is_none_or(|own| own.threads != 1) {
        return Err(io::Error::other(
            "the keeper must have one thread and a readable /proc",
        ));
    }
    let (mut failure, mut report) = io::pipe()?;

    let placed = cgroup.and_then(|cgroup| {
        cgroup
            .create()
            // SAFETY: we have one thread, so the child holds no lock of another's and may allocate.
            .and_then(|folder| unsafe { fork_into(&folder) })
            .ok()
    });
    // SAFETY: as above.
    match placed.unwrap_or_else(|| unsafe { libc::fork() }) {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let _ = process::setsid();
            // An ignored signal stays ignored across `exec`; `nohup runner` must not change the app.
            for signal in 1..32 {
                // SAFETY: restoring the default installs no handler.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            let code = command.exec().raw_os_error().unwrap_or(libc::EINVAL);
            let _ = report.write_all(&code.to_ne_bytes());
            // SAFETY: ends the child without running the parent's destructors a second time.
            unsafe { libc::_exit(127) }
        }
        pid => {
            drop(report);
            let mut code = [0; 4];
            match failure.read_exact(&mut code) {
                Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(code))),
                Err(_) => Ok((identify(pid)?, placed.is_some())),
            }
        }
    }
}

/// Reaps one child that has exited, if there is one.
pub fn reap() -> ReapResult {
    // SAFETY: `siginfo_t` is plain data, for which all zeroes is a valid value.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    let peek = libc::WEXITED | libc::WNOWAIT | libc::WNOHANG | libc::__WALL;
    // SAFETY: the pointer is to a live `siginfo_t`, which the call only writes.
    if unsafe { libc::waitid(libc::P_ALL, 0, &mut info, peek) } != 0 {
        return ReapResult::NoChildren;
    }
    // SAFETY: `waitid` fills in the pid, or leaves it zero.
    let pid = unsafe { info.si_pid() };
    if pid == 0 {
        return ReapResult::NoneHasExited;
    }
    let (at, mut buffer) = (Moment::now(), Vec::new());
    let stat = Stat::of(pid, &mut buffer).unwrap_or(Stat {
        id: ProcessId { pid, start: 0 },
        ..Stat::default()
    });
    let cpu = super::process_cpu_time(pid).unwrap_or(0);
    // A zombie's `io` is closed to an unprivileged reader, but reaping adds it to our own.
    let mut own_io = || procfs::io(procfs::read_path("/proc/self/io", &mut buffer).ok()?);
    let before = own_io();
    let (mut status, mut usage) = (0, empty_rusage());
    // SAFETY: both pointers are to live values, which the call only writes.
    unsafe { libc::wait4(pid, &mut status, libc::__WALL, &mut usage) };
    let io = own_io().zip(before).map(|(after, before)| IoCounters {
        writes: after.writes - before.writes,
        disk_writes: after.disk_writes - before.disk_writes,
    });
    let all = ResourceUsage::from(&usage);
    // A child's peak starts from what it had of ours, so only a higher one is its own.
    let inherited = procfs::read_path("/proc/self/status", &mut buffer)
        .ok()
        .and_then(|own| procfs::field(own, "VmHWM:"));
    let inherited = inherited.unwrap_or(rusage(libc::RUSAGE_SELF).ru_maxrss as u64);
    let process = ProcessSample {
        id: stat.id,
        parent: stat.parent,
        identity: Arc::new(ProcessIdentity {
            name: stat.name,
            cmdline: None,
        }),
        ended: true,
        cpu,
        reaped_cpu: if stat.reaped_faults == 0 {
            0
        } else {
            (all.cpu.as_nanos() as u64).saturating_sub(cpu)
        },
        reap_marker: stat.reaped_faults,
        ignores_sigchld: stat.ignores_children,
        io,
        peak_rss: Some(usage.ru_maxrss as u64)
            .filter(|kib| *kib > inherited)
            .unwrap_or(0)
            * 1024,
        ..ProcessSample::default()
    };
    ReapResult::Done(Box::new(ReapedProcess {
        process,
        wakeups: all.wakeups,
        raw: Vec::new(),
        exit: ExitStatus::from_raw(status).into(),
        at,
    }))
}

/// Signals that very process, never a later one with its pid. `false` when it is gone.
pub fn signal_process(id: ProcessId, signal: Signal) -> bool {
    let Some((pid, signal)) =
        process::Pid::from_raw(id.pid).zip(process::Signal::from_named_raw(signal.0))
    else {
        return false;
    };
    // The descriptor pins whichever process has the pid now; the check after it shows that this is ours.
    let pinned = process::pidfd_open(pid, PidfdFlags::empty());
    identify(id.pid).is_ok_and(|found| found == id)
        && match pinned {
            Ok(descriptor) => process::pidfd_send_signal(descriptor, signal).is_ok(),
            Err(_) => process::kill_process(pid, signal).is_ok(),
        }
}

/// While this is on, the tree of a keeper that dies becomes our own children.
pub fn set_subreaper(on: bool) {
    let _ = process::set_child_subreaper(on.then(process::getpid));
}
