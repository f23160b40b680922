//! Follows a process tree as it forks, on a background thread that kqueue wakes.
//!
//! A short-lived process can fork and exit between two samples. Its children can only be traced to
//! the tree if it was seen while it lived, so the process table is read again after every fork.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use super::kqueue::ProcessEventQueue;
use super::proc_info;
use crate::platform::macos_portable::tree_membership::{ProcessTableEntry, TreeMembership};
use crate::platform::process_id::{Pid, ProcessId};

/// How often an idle background thread checks whether its watcher has been dropped.
const DROP_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// The most times that one refresh reads the process table, while new members keep appearing.
const MAX_TABLE_READS: usize = 4;

static WATCHERS: Mutex<Vec<Weak<TreeWatcher>>> = Mutex::new(Vec::new());

/// The watchers that exist in this process. They know of orphans that a single reading of the
/// process table cannot trace to their tree.
pub fn active_watchers() -> Vec<Arc<TreeWatcher>> {
    lock(&WATCHERS).retain(|watcher| watcher.strong_count() > 0);
    lock(&WATCHERS).iter().filter_map(Weak::upgrade).collect()
}

/// Keeps track of the members of one process tree.
pub struct TreeWatcher {
    pub root: ProcessId,
    events: Arc<ProcessEventQueue>,
    tree: Mutex<WatchedTree>,
}

/// The state that the background thread shares with the users of a `TreeWatcher`.
struct WatchedTree {
    membership: TreeMembership,
    /// The members at the last refresh. The event queue watches each of them.
    members: HashSet<ProcessId>,
}

impl TreeWatcher {
    /// Starts to watch the tree of `root`. The background thread calls `on_change` after each fork
    /// or exit in the tree, and ends some time after the watcher is dropped.
    pub fn start(root: ProcessId, on_change: fn()) -> io::Result<Arc<Self>> {
        let events = Arc::new(ProcessEventQueue::new()?);
        let watcher = Arc::new(Self {
            root,
            events: events.clone(),
            tree: Mutex::new(WatchedTree {
                membership: TreeMembership::new(&[root]),
                members: HashSet::new(),
            }),
        });
        let weak_watcher = Arc::downgrade(&watcher);
        lock(&WATCHERS).push(weak_watcher.clone());
        watcher.refresh_members();
        std::thread::Builder::new()
            .spawn(move || refresh_after_each_event(&weak_watcher, &events, on_change))?;
        Ok(watcher)
    }

    /// Reads the process table, and starts to watch any new members. Returns all the members,
    /// including the root. Each comes after its parent.
    pub fn refresh_members(&self) -> Vec<ProcessTableEntry> {
        let mut tree = lock(&self.tree);
        let mut members = Vec::new();
        // A new member may have forked before it was watched, so the table is read again after one.
        for _ in 0..MAX_TABLE_READS {
            let table = proc_info::read_all_processes();
            members = tree.membership.find_members(&table);
            let member_ids: HashSet<ProcessId> = members.iter().map(|member| member.id).collect();
            let mut has_new_members = false;
            for new_member in member_ids.difference(&tree.members) {
                self.events.watch(new_member.pid);
                has_new_members = true;
            }
            tree.members = member_ids;
            if !has_new_members {
                break;
            }
        }
        members
    }

    /// Whether `pid` was a member at the last refresh.
    pub fn contains(&self, pid: Pid) -> bool {
        let tree = lock(&self.tree);
        tree.members.iter().any(|member| member.pid == pid)
    }
}

/// The body of the background thread. It holds the watcher weakly, so that it can be dropped.
fn refresh_after_each_event(
    watcher: &Weak<TreeWatcher>,
    events: &ProcessEventQueue,
    on_change: fn(),
) {
    while watcher.strong_count() > 0 {
        if events.wait_for_event(DROP_CHECK_INTERVAL)
            && let Some(watcher) = watcher.upgrade()
        {
            watcher.refresh_members();
            on_change();
        }
    }
}

/// Locks `mutex`, even if a thread panicked while holding it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
