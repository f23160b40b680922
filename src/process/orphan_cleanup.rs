//! Kills a process tree whose keeper was killed before it could do that itself.

use std::collections::HashSet;
use std::time::Duration;

use super::helper_registry::adopted_orphans;
use crate::platform::{self, Moment, ProcessId, Signal, process_control};

/// How long to keep trying. A process that we may not signal must not block the runner forever.
const MAX_REAPING_TIME: Duration = Duration::from_secs(5);

/// Kills `known_members`, the orphans that the runner has adopted, and all their descendants.
/// `keeper_start` is the dead keeper's [`ProcessId::start`].
pub fn kill_orphaned_tree(known_members: HashSet<ProcessId>, keeper_start: u64) {
    kill_all(&freeze_tree(known_members, || {
        adopted_orphans(keeper_start)
    }));
    reap_adopted_orphans(keeper_start);
}

/// Kills `processes` and their descendants, and returns them all. They may take a moment to exit.
pub fn kill_with_descendants(processes: HashSet<ProcessId>) -> HashSet<ProcessId> {
    let tree = freeze_tree(processes, Vec::new);
    kill_all(&tree);
    tree
}

fn kill_all(processes: &HashSet<ProcessId>) {
    for process in processes {
        platform::signal_process(*process, Signal::KILL);
    }
}

/// Sends `SIGSTOP` to every process of the tree, and returns them all. A stopped process cannot
/// fork or exit, so repeating the search until it finds nothing new finds the whole tree.
fn freeze_tree(
    mut members: HashSet<ProcessId>,
    find_orphans: impl Fn() -> Vec<ProcessId>,
) -> HashSet<ProcessId> {
    members.extend(find_orphans());
    let mut not_yet_stopped: Vec<ProcessId> = members.iter().copied().collect();
    while !not_yet_stopped.is_empty() {
        for process in not_yet_stopped.drain(..) {
            platform::signal_process(process, Signal::STOP);
        }
        let stopped: Vec<ProcessId> = members.iter().copied().collect();
        let mut candidates = platform::descendants(&stopped);
        candidates.extend(find_orphans());
        for process in candidates {
            if members.insert(process) {
                not_yet_stopped.push(process);
            }
        }
    }
    members
}

/// Kills and reaps orphans until none is left. The runner adopts the children of each one that
/// dies.
fn reap_adopted_orphans(keeper_start: u64) {
    let deadline = Moment::now() + MAX_REAPING_TIME;
    loop {
        let orphans = adopted_orphans(keeper_start);
        if orphans.is_empty() || Moment::now() >= deadline {
            return;
        }
        for orphan in orphans {
            platform::signal_process(orphan, Signal::KILL);
            process_control::reap_if_exited(orphan.pid);
        }
    }
}
