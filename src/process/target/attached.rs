//! A target that was running before the run began. It is only watched.

use std::time::Duration;

use super::interface::{StopNote, Target, TargetScanner};
use crate::platform::{
    self, Capabilities, Cgroup, LaunchedProcess, Moment, Pid, ProcessId, Snapshot, TreeRoot,
    TreeScanner,
};
use crate::process::process_tree::LaunchError;
use crate::process::tree_status::{TreeStatus, UnexpectedExit};

/// The process is not our child, so nothing tells us when it ends.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// One process and its descendants, or all the processes of a cgroup.
pub struct AttachedTarget {
    process: ProcessId,
    cgroup: Option<Cgroup>,
    /// The target has ended, or was restarted, once none of these is running.
    vital_processes: Vec<ProcessId>,
}

impl AttachedTarget {
    pub fn new(process: ProcessId, cgroup: Option<Cgroup>) -> Self {
        Self {
            process,
            cgroup,
            vital_processes: vec![process],
        }
    }

    /// For a cgroup of which no process is known to be the main one. The oldest stands in for that,
    /// but may exit without ending the target. It is `None` if the cgroup is empty.
    pub fn of_cgroup(cgroup: Cgroup) -> Option<Self> {
        let members = cgroup.members().into_iter();
        let vital_processes: Vec<ProcessId> = members.filter_map(platform::find_process).collect();
        Some(Self {
            process: *vital_processes.iter().min_by_key(|id| (id.start, id.pid))?,
            cgroup: Some(cgroup),
            vital_processes,
        })
    }

    fn has_ended(&self) -> bool {
        let is_running = |id: &ProcessId| platform::find_process(id.pid) == Some(*id);
        !self.vital_processes.iter().any(is_running)
    }
}

impl Target for AttachedTarget {
    fn scanner(&self, capabilities: &Capabilities) -> Box<dyn TargetScanner> {
        let root = TreeRoot::Attached(self.process);
        let mut scanner = TreeScanner::new(root, capabilities.exit_records.is_ok());
        if let Some(cgroup) = &self.cgroup {
            scanner.follow_cgroup(cgroup);
        }
        Box::new(AttachedScanner { root, scanner })
    }

    fn root(&self) -> TreeRoot {
        TreeRoot::Attached(self.process)
    }

    /// It is running already.
    fn start(&self, _: &dyn Fn() -> bool) -> Result<(), LaunchError> {
        Ok(())
    }

    /// It is not ours to stop.
    fn stop(&self) -> Option<StopNote> {
        None
    }

    fn is_launched(&self) -> bool {
        false
    }

    fn launched_process(&self) -> Option<LaunchedProcess> {
        None
    }

    fn main_pid(&self) -> Option<Pid> {
        Some(self.process.pid)
    }

    fn contains(&self, pid: Pid) -> bool {
        platform::self_and_ancestors(pid).any(|ancestor| ancestor == self.process.pid)
            || self
                .cgroup
                .as_ref()
                .is_some_and(|cgroup| cgroup.contains(pid))
    }

    /// Only its parent learns how it exited.
    fn status(&self) -> TreeStatus {
        TreeStatus {
            empty: self.has_ended(),
            ..TreeStatus::default()
        }
    }

    fn unexpected_exit(&self, _: &dyn Fn(Moment) -> bool) -> Option<UnexpectedExit> {
        self.has_ended()
            .then_some(UnexpectedExit::AttachedProcessEnded(self.process.pid))
    }

    fn poll_interval(&self) -> Option<Duration> {
        Some(POLL_INTERVAL)
    }
}

struct AttachedScanner {
    root: TreeRoot,
    scanner: TreeScanner,
}

impl TargetScanner for AttachedScanner {
    fn root(&self) -> TreeRoot {
        self.root
    }

    fn snapshot(&mut self, at_window_edge: bool) -> Option<Snapshot> {
        // Without a keeper, no process is reaped for us.
        Some(self.scanner.snapshot(at_window_edge, |_| Vec::new()))
    }

    /// A process that is not ours keeps its own record of its peak.
    fn reset_peaks(&mut self) {}
}
