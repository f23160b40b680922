//! Lets the keeper start the app and reap its children with their final counters. launchd adopts
//! all orphans, so the keeper can only watch those, and not reap them.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, OnceLock};

use rustix::process;

use super::proc_info;
use super::process_table::{descendants, identify};
use super::tree_watcher::TreeWatcher;
use super::unsupported::Cgroup;
use crate::platform::clock::Moment;
use crate::platform::process_id::{Pid, ProcessId, ProcessIdentity, own_pid};
use crate::platform::resource_usage::zeroed_rusage;
use crate::platform::signal_handlers::restore_default_actions;
use crate::platform::tree_snapshot::{ProcessSample, ReapResult, ReapedProcess};

/// Watches the descendants of this process, once it has become a keeper.
static KEEPER_TREE: OnceLock<Arc<TreeWatcher>> = OnceLock::new();

/// Makes this process a keeper, and returns its id. It leaves the runner's session, so that Ctrl-C
/// does not reach it, and starts to watch its descendants.
pub fn become_keeper() -> io::Result<ProcessId> {
    process::setsid()?;
    let watcher = TreeWatcher::start(identify(own_pid())?, raise_sigchld)?;
    Ok(KEEPER_TREE.get_or_init(|| watcher).root)
}

/// Wakes the keeper when an orphan exits, just as the kernel does when a child exits.
fn raise_sigchld() {
    let _ = process::kill_process(process::getpid(), process::Signal::CHILD);
}

/// Starts `command` in a new session. Returns the new process, and whether it is in a cgroup, which
/// on macOS it never is.
pub fn spawn(command: &mut Command, _cgroup: Option<&Cgroup>) -> io::Result<(ProcessId, bool)> {
    // SAFETY: `prepare_child` only calls `signal` and `setsid`, which are async-signal-safe, and it
    // allocates nothing.
    unsafe { command.pre_exec(prepare_child) };
    let child = command.spawn()?;
    if let Some(watcher) = KEEPER_TREE.get() {
        watcher.refresh_members();
    }
    let is_in_cgroup = false;
    Ok((identify(child.id() as Pid)?, is_in_cgroup))
}

/// Runs in the child between `fork` and `exec`, so it must stay async-signal-safe.
fn prepare_child() -> io::Result<()> {
    restore_default_actions();
    process::setsid()?;
    Ok(())
}

/// Reaps one child that has exited, if there is one. Does not block. It only reports `NoChildren`
/// once the orphans are gone too.
pub fn reap() -> ReapResult {
    match peek_exited_child() {
        Ok(Some(pid)) => ReapResult::Done(Box::new(reap_zombie(pid))),
        Ok(None) => ReapResult::NoneHasExited,
        Err(_) if has_live_descendants() => ReapResult::NoneHasExited,
        Err(_) => ReapResult::NoChildren,
    }
}

fn has_live_descendants() -> bool {
    KEEPER_TREE
        .get()
        .is_some_and(|watcher| !descendants(&[watcher.root]).is_empty())
}

/// Finds a child that has exited, and leaves it a zombie so that its counters can still be read.
/// Fails if this process has no children.
fn peek_exited_child() -> io::Result<Option<Pid>> {
    // SAFETY: `siginfo_t` is plain data, for which all zeroes is a valid value.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    let options = libc::WEXITED | libc::WNOWAIT | libc::WNOHANG;
    // SAFETY: the pointer is to a live `siginfo_t`, which the call only writes.
    if unsafe { libc::waitid(libc::P_ALL, 0, &mut info, options) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // On macOS, `waitid` also reports a child that has only stopped.
    let has_exited = matches!(
        info.si_code,
        libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED
    );
    Ok((has_exited && info.si_pid != 0).then_some(info.si_pid))
}

/// Reads the final counters of the zombie `pid`, and reaps it. The counters are passed on raw,
/// because the scanner needs its earlier readings of the process to interpret them.
fn reap_zombie(pid: Pid) -> ReapedProcess {
    let at = Moment::now();
    let zombie = proc_info::read_process(pid).unwrap_or_default();
    let raw_rusage = proc_info::read_raw_rusage(pid);

    let mut status = 0;
    let mut rusage = zeroed_rusage();
    // SAFETY: both pointers are to live values, which the call only writes.
    unsafe { libc::wait4(pid, &mut status, 0, &mut rusage) };

    let process = ProcessSample {
        id: ProcessId { pid, ..zombie.id },
        parent: zombie.parent,
        identity: Arc::new(ProcessIdentity {
            name: zombie.name,
            cmdline: None,
        }),
        ended: true,
        // macOS gives this in bytes, whereas Linux gives KiB.
        peak_rss: rusage.ru_maxrss as u64,
        ..ProcessSample::default()
    };
    ReapedProcess {
        process,
        wakeups: 0,
        raw: raw_rusage,
        exit: ExitStatus::from_raw(status).into(),
        at,
    }
}
