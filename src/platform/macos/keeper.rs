//! Lets the keeper start the app, watch its descendants and reap its children.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use rustix::process;

use super::process_table::{descendants, identify};
use super::system_calls::Xnu;
use super::tree_watcher::TreeWatcher;
use super::unsupported::Cgroup;
use crate::platform::clock::Moment;
use crate::platform::macos_portable::child_reaping::reap_child;
use crate::platform::macos_portable::tree_marker::marker_of;
use crate::platform::process_id::{Pid, ProcessId, own_pid};
use crate::platform::signal_handlers::restore_default_actions;
use crate::platform::spawn_request::{LaunchedProcess, SpawnRequest};
use crate::platform::tree_snapshot::ReapResult;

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

/// Starts a program in a new session.
pub fn spawn(request: &SpawnRequest, _cgroup: Option<&Cgroup>) -> io::Result<LaunchedProcess> {
    let [stdin, stdout, stderr] = request.streams;
    let mut command = Command::new(request.program);
    command
        .args(request.arguments)
        .current_dir(request.cwd)
        .stdin(stdin.try_clone_to_owned()?)
        .stdout(stdout.try_clone_to_owned()?)
        .stderr(stderr.try_clone_to_owned()?)
        .env_clear()
        .envs(request.env.iter().cloned());
    if let Some(watcher) = KEEPER_TREE.get() {
        command.envs([marker_of(watcher.root)]);
    }
    // SAFETY: `prepare_child` only calls `signal` and `setsid`, which are async-signal-safe, and it
    // allocates nothing.
    unsafe { command.pre_exec(prepare_child) };
    let at = Moment::now();
    let child = command.spawn()?;
    if let Some(watcher) = KEEPER_TREE.get() {
        watcher.refresh_members();
    }
    Ok(LaunchedProcess {
        process: identify(child.id() as Pid)?,
        at,
        in_cgroup: false,
    })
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
    reap_child(&mut Xnu, |_| has_live_descendants())
}

fn has_live_descendants() -> bool {
    KEEPER_TREE
        .get()
        .is_some_and(|watcher| !descendants(&[watcher.root]).is_empty())
}
