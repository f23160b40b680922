//! Remembers which of the runner's children are its helpers, to tell them from adopted orphans.
//!
//! The runner is a subreaper, so the processes of a keeper that dies become its children. They must
//! be killed, but the other keepers and the watchdog, which are its children too, must not.

use std::io;
use std::process::{Child, Command};
use std::sync::Mutex;

use super::wait::lock;
use crate::platform::{self, Pid, ProcessId};

/// The helpers that may not have been reaped yet.
static HELPER_PIDS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Starts a helper. The lock is held meanwhile, so that no other thread takes it for an orphan.
pub fn spawn_and_register(command: &mut Command) -> io::Result<Child> {
    let mut helper_pids = lock(&HELPER_PIDS);
    let helper = command.spawn()?;
    helper_pids.retain(|pid| process_exists(*pid));
    helper_pids.push(helper.id() as Pid);
    Ok(helper)
}

/// Returns the processes that the runner has adopted from a dead keeper.
///
/// `keeper_start` is that keeper's [`ProcessId::start`]. An older child cannot be from its tree: it
/// belongs to the program that became the runner by `exec`.
pub fn adopted_orphans(keeper_start: u64) -> Vec<ProcessId> {
    let helper_pids = lock(&HELPER_PIDS);
    platform::children_in_other_sessions()
        .into_iter()
        .filter(|child| child.start >= keeper_start && !helper_pids.contains(&child.pid))
        .collect()
}

fn process_exists(pid: Pid) -> bool {
    platform::process_cpu_time(pid).is_some()
}
