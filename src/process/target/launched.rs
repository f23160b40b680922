//! A target that the run launches under a keeper.

use std::sync::Arc;
use std::time::Duration;

use super::interface::{StopNote, Target, TargetScanner, UnseenApp};
use crate::platform::topology::Pinning;
use crate::platform::{
    self, Capabilities, LaunchedProcess, Moment, Pid, ProcessExit, Signal, Snapshot, TreeRoot,
    TreeScanner,
};
use crate::process::client_command::ClientCommand;
use crate::process::keeper::Program;
use crate::process::output::LastLines;
use crate::process::process_tree::{LaunchError, ProcessTree};
use crate::process::tree_status::{TreeStatus, UnexpectedExit};
use crate::units::Span;

/// How a launched target is ended.
pub struct StopPolicy {
    pub signal: Signal,
    /// How long the processes have to exit after `signal`, before they are killed.
    pub grace: Span,
    /// The ways in which the program is meant to exit by itself. Only a run to exit has any.
    pub successful_exits: Vec<ProcessExit>,
}

impl StopPolicy {
    fn exits_by_itself(&self) -> bool {
        !self.successful_exits.is_empty()
    }

    /// A successful exit is expected of a program that is meant to exit by itself.
    pub(super) fn unexpected_exit(
        &self,
        status: TreeStatus,
        may_daemonise: &dyn Fn(Moment) -> bool,
    ) -> Option<UnexpectedExit> {
        match status.exit {
            Some((exit, _)) if self.successful_exits.contains(&exit) => None,
            Some((exit, _)) if self.exits_by_itself() => Some(UnexpectedExit::Exited(exit)),
            _ => status.unexpected_exit(may_daemonise),
        }
    }
}

pub struct LaunchedTarget {
    tree: Arc<ProcessTree>,
    program: Program,
    stop_policy: StopPolicy,
    /// It is set if the program only asks something else to run the app.
    client: Option<ClientCommand>,
}

impl LaunchedTarget {
    /// `tree` is a keeper that has not launched anything yet.
    pub fn new(tree: Arc<ProcessTree>, program: Program, stop_policy: StopPolicy) -> Self {
        Self {
            tree,
            client: ClientCommand::of_command(&program.command),
            program,
            stop_policy,
        }
    }
}

impl Target for LaunchedTarget {
    fn scanner(&self, capabilities: &Capabilities) -> Box<dyn TargetScanner> {
        // The tree keeps its reaped processes only from the first time that they are asked for.
        self.tree.take_reaped(false);
        let root = TreeRoot::Keeper(self.tree.keeper_pid());
        Box::new(LaunchedScanner {
            tree: self.tree.clone(),
            scanner: TreeScanner::new(root, capabilities.exit_records.is_ok()),
            has_started: false,
        })
    }

    fn root(&self) -> TreeRoot {
        TreeRoot::Keeper(self.tree.keeper_pid())
    }

    fn start(&self, _: &dyn Fn() -> bool) -> Result<(), LaunchError> {
        self.tree.launch(&self.program)?;
        Ok(())
    }

    fn unseen_app(&self) -> Option<UnseenApp> {
        self.client.clone().map(UnseenApp::from)
    }

    fn stop(&self) -> Option<StopNote> {
        // The keeper reports that the tree is empty just after it reports the exit. Wait for both.
        self.tree.take_reaped(true);
        let before = self.tree.status();
        let StopPolicy { signal, grace, .. } = self.stop_policy;
        if !self.tree.stop(signal, grace.0) {
            return Some(StopNote::Killed { signal, grace });
        }
        if before.exit.is_some() && self.client.is_some() {
            return None;
        }
        if before.exit.is_some() {
            if !self.stop_policy.exits_by_itself() {
                return Some(StopNote::Daemonised);
            }
            return (!before.empty).then_some(StopNote::LeftProcessesBehind);
        }
        match self.tree.status().exit {
            Some((exit @ ProcessExit::Signal(_), _)) if !exit.is_by_signal(signal) => {
                Some(StopNote::Crashed(exit))
            }
            _ => None,
        }
    }

    fn is_launched(&self) -> bool {
        true
    }

    fn launched_process(&self) -> Option<LaunchedProcess> {
        self.tree.started()
    }

    fn main_pid(&self) -> Option<Pid> {
        Some(self.tree.started()?.process.pid)
    }

    fn contains(&self, pid: Pid) -> bool {
        platform::self_and_ancestors(pid).any(|ancestor| ancestor == self.tree.keeper_pid())
    }

    fn status(&self) -> TreeStatus {
        let mut status = self.tree.status();
        // A client such as `systemctl start` exits when it has done its job, and the app runs on.
        if self.client.is_some() && !self.stop_policy.exits_by_itself() {
            status.empty = false;
        }
        status
    }

    fn unexpected_exit(&self, may_daemonise: &dyn Fn(Moment) -> bool) -> Option<UnexpectedExit> {
        self.stop_policy
            .unexpected_exit(self.status(), may_daemonise)
    }

    fn signal(&self, signal: Signal) -> bool {
        let is_running = self.tree.started().is_some() && !self.tree.status().empty;
        if is_running {
            self.tree.signal(signal);
        }
        is_running
    }

    fn last_lines(&self) -> LastLines {
        self.tree.output.last_lines()
    }

    fn applied_pinning(&self) -> Option<Pinning> {
        self.tree.applied_pinning()
    }

    fn helper_cpu_time(&self) -> Duration {
        Duration::from_nanos(platform::process_cpu_time(self.tree.keeper_pid()).unwrap_or(0))
    }
}

struct LaunchedScanner {
    tree: Arc<ProcessTree>,
    scanner: TreeScanner,
    has_started: bool,
}

impl TargetScanner for LaunchedScanner {
    fn root(&self) -> TreeRoot {
        TreeRoot::Keeper(self.tree.keeper_pid())
    }

    fn snapshot(&mut self, at_window_edge: bool) -> Option<Snapshot> {
        if !self.has_started {
            self.tree.started()?;
            self.has_started = true;
            // The cgroup exists only once the keeper has launched the program into it.
            if let Some(cgroup) = self.tree.cgroup() {
                self.scanner.use_cgroup(cgroup);
            }
        }
        if self.tree.status().empty {
            self.scanner.note_end_of_tree();
        }
        let snapshot = self
            .scanner
            .snapshot(at_window_edge, |sync| self.tree.take_reaped(sync));
        self.tree
            .remember_members(snapshot.processes.iter().map(|process| process.id));
        Some(snapshot)
    }

    fn reset_peaks(&mut self) {
        self.scanner.reset_peaks();
    }
}
