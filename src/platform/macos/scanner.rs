//! Takes snapshots of one process tree.

use std::sync::Arc;

use super::process_table::find_process;
use super::system_calls::Xnu;
use super::tree_watcher::TreeWatcher;
use super::unsupported::Cgroup;
use crate::platform::macos_portable::tracked_tree::TreeMembers;
use crate::platform::macos_portable::tree_sampler::TreeSampler;
use crate::platform::process_id::ProcessId;
use crate::platform::tree_snapshot::{ReapedProcess, Snapshot, TreeRoot};

/// Follows the processes of one tree from snapshot to snapshot.
pub struct TreeScanner {
    /// `None` if the root was already gone, or could not be watched.
    watcher: Option<Arc<TreeWatcher>>,
    sampler: TreeSampler,
}

impl TreeScanner {
    pub fn new(root: TreeRoot, _use_exit_records: bool) -> Self {
        let (keeper, root_id) = match root {
            TreeRoot::Keeper(pid) => {
                let keeper = find_process(pid);
                (keeper, keeper)
            }
            TreeRoot::Attached(id) => (None, Some(id)),
            TreeRoot::Container => (None, None),
        };
        let watcher = match root_id {
            Some(root_id) => TreeWatcher::start(root_id, || {}).ok(),
            None => None,
        };
        Self {
            watcher,
            sampler: TreeSampler::new(keeper),
        }
    }

    /// Does nothing, because no container runs on macOS itself.
    pub fn add_root(&mut self, _root: ProcessId) {}

    /// This can never be called, because no `Cgroup` exists on macOS.
    pub fn follow_cgroup(&mut self, cgroup: &Cgroup) {
        match *cgroup {}
    }

    /// This can never be called, because no `Cgroup` exists on macOS.
    pub fn use_cgroup(&mut self, cgroup: &Cgroup) {
        match *cgroup {}
    }

    /// Does nothing. The watcher finds that out for itself.
    pub fn note_end_of_tree(&mut self) {}

    /// Does nothing. A spike shows only in the first snapshot after it, so no peak carries over.
    pub fn reset_peaks(&mut self) {}

    /// Reads the tree. See [`TreeSampler::snapshot`] for the arguments.
    pub fn snapshot(
        &mut self,
        is_window_edge: bool,
        take_reaped: impl FnMut(bool) -> Vec<ReapedProcess>,
    ) -> Snapshot {
        let find_members = || match &self.watcher {
            Some(watcher) => watcher.refresh_members(),
            None => TreeMembers::default(),
        };
        self.sampler
            .snapshot(&Xnu, is_window_edge, find_members, take_reaped)
    }
}
