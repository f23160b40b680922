//! The runner's handle on a process tree that runs under a keeper.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::control_command::ControlError;
use super::keeper::{KeeperRequest, LaunchFailure, Program};
use super::keeper_handle::{IdleKeeper, KeeperHandle};
use super::keeper_listener::KeeperState;
use super::launch_log::{self, LaunchLogEntry};
use super::orphan_cleanup::kill_orphaned_tree;
use super::output::CapturedOutput;
use super::tree_status::TreeStatus;
use super::wait::{self, lock};
use crate::platform::topology::Pinning;
use crate::platform::{
    self, Cgroup, LaunchedProcess, Moment, Pid, ProcessId, ReapedProcess, Signal,
};

/// After Ctrl-C, what remains of a grace period is shortened to this.
const MAX_GRACE_AFTER_INTERRUPT: Duration = Duration::from_secs(2);
/// How long to wait for the keeper to answer a `Sync` request.
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);

/// A program could not be launched.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot start `{program}`: {cause}")]
    Failed {
        program: String,
        cause: LaunchFailure,
    },
    /// The system's error does not say whether the program or the directory is what is missing.
    #[error("cannot start `{program}` in {}: {cause}", .directory.display())]
    MissingWorkingDirectory {
        program: String,
        directory: PathBuf,
        cause: LaunchFailure,
    },
    #[error("cannot find the container: {0}")]
    ContainerNotFound(#[from] ControlError),
}

impl LaunchError {
    fn new(program: &Program, cause: LaunchFailure) -> Self {
        let name = program.name().to_owned();
        if program.cwd.is_dir() {
            return Self::Failed {
                program: name,
                cause,
            };
        }
        Self::MissingWorkingDirectory {
            program: name,
            directory: program.cwd.clone(),
            cause,
        }
    }
}

/// A keeper and the processes under it. Dropping it kills them all.
pub struct ProcessTree {
    pub output: CapturedOutput,
    /// It is `None` once the tree has been killed.
    keeper: Mutex<Option<KeeperHandle>>,
    keeper_pid: Pid,
    /// The keeper's [`ProcessId::start`]. No process of the tree is older.
    keeper_start: u64,
    /// Where the keeper goes if the tree ends by itself.
    idle_keeper: Option<IdleKeeper>,
    cgroup: Option<Cgroup>,
    state: Arc<Mutex<KeeperState>>,
    /// The members in the latest snapshot, for cleaning up if the keeper dies.
    known_members: Mutex<Vec<ProcessId>>,
}

impl ProcessTree {
    /// Starts the keeper. It waits for [`launch`](Self::launch), so that measuring can begin first.
    /// With `use_terminal`, the program's stdout is a pseudo-terminal instead of a pipe.
    pub fn start_keeper(
        output: CapturedOutput,
        use_terminal: bool,
        cgroup: Option<Cgroup>,
    ) -> io::Result<Self> {
        let keeper = KeeperHandle::start(output.start_capture(use_terminal)?)?;
        Ok(Self::under(keeper, output, cgroup))
    }

    /// Like [`start_keeper`](Self::start_keeper) without a terminal, but uses the keeper in `idle` if
    /// there is one, and leaves its own there afterwards.
    pub fn reuse_keeper(
        idle: &IdleKeeper,
        output: CapturedOutput,
        cgroup: Option<Cgroup>,
    ) -> io::Result<Self> {
        let keeper = idle.take_or_start(output.start_capture(false)?)?;
        let mut tree = Self::under(keeper, output, cgroup);
        tree.idle_keeper = platform::CAN_REUSE_KEEPER.then(|| idle.clone());
        Ok(tree)
    }

    fn under(keeper: KeeperHandle, output: CapturedOutput, cgroup: Option<Cgroup>) -> Self {
        // If the start time cannot be read, no process is taken for an orphan of this keeper.
        let mut keeper_start = u64::MAX;
        if let Some(id) = keeper.id {
            keeper_start = id.start;
            launch_log::append(LaunchLogEntry::Keeper(id));
        }
        Self {
            output,
            keeper_pid: keeper.pid(),
            keeper_start,
            idle_keeper: None,
            cgroup,
            state: keeper.state(),
            known_members: Mutex::default(),
            keeper: Mutex::new(Some(keeper)),
        }
    }

    pub fn keeper_pid(&self) -> Pid {
        self.keeper_pid
    }

    /// Has the keeper launch `program`, and waits for its answer.
    pub fn launch(&self, program: &Program) -> Result<LaunchedProcess, LaunchError> {
        self.request(&KeeperRequest::Launch(program.clone(), self.cgroup.clone()));
        let launched = self
            .wait_for_launch_result()
            .map_err(|cause| LaunchError::new(program, cause))?;
        launch_log::append(LaunchLogEntry::Program(launched.process));
        Ok(launched)
    }

    fn wait_for_launch_result(&self) -> Result<LaunchedProcess, LaunchFailure> {
        wait::until_true(None, || {
            let state = lock(&self.state);
            state.launch_result.is_some() || state.status.keeper_lost
        });
        let result = lock(&self.state).launch_result.clone();
        result.unwrap_or(Err(LaunchFailure::KeeperDied))
    }

    /// The launched process, once it has been launched. It may have exited since.
    pub fn started(&self) -> Option<LaunchedProcess> {
        lock(&self.state).launched_process()
    }

    /// The CPUs and memory nodes that the kernel gave the program, if it was pinned.
    pub fn applied_pinning(&self) -> Option<Pinning> {
        lock(&self.state).applied_pinning.clone()
    }

    /// The tree's cgroup, if the keeper succeeded in launching the program into one.
    pub fn cgroup(&self) -> Option<&Cgroup> {
        let cgroup = self.cgroup.as_ref()?;
        self.started()?.in_cgroup.then_some(cgroup)
    }

    pub fn status(&self) -> TreeStatus {
        lock(&self.state).status
    }

    /// Signals the launched process or, once that has exited, all the processes that it left.
    pub fn signal(&self, signal: Signal) {
        self.request(&KeeperRequest::Signal(signal));
    }

    /// Returns the processes that the keeper has reaped since the last call. They are kept only
    /// from the first call on. With `sync_first`, it also waits for reports that are still on their
    /// way.
    pub fn take_reaped(&self, sync_first: bool) -> Vec<ReapedProcess> {
        // The keeper reports last of all that the tree is empty.
        if sync_first && !self.status().empty {
            self.sync_with_keeper();
        }
        let reaped = lock(&self.state).reaped.replace(Vec::new());
        reaped.unwrap_or_default()
    }

    /// Waits until all the events that the keeper has sent so far have been received.
    fn sync_with_keeper(&self) {
        lock(&self.state).is_synced = false;
        self.request(&KeeperRequest::Sync);
        wait::until_true(Some(Moment::now() + SYNC_TIMEOUT), || {
            let state = lock(&self.state);
            state.is_synced || state.status.keeper_lost
        });
    }

    /// Records the current members of the tree, so that they can be killed if the keeper dies.
    pub fn remember_members(&self, members: impl Iterator<Item = ProcessId>) {
        let mut known_members = lock(&self.known_members);
        known_members.clear();
        known_members.extend(members);
    }

    /// Sends `signal`, waits up to `grace` for the tree to exit, and kills whatever is left.
    /// Returns false if something had to be killed.
    pub fn stop(&self, signal: Signal, grace: Duration) -> bool {
        let mut deadline = Moment::now() + grace;
        // The launched process is signalled first, so that it can end its children in its own way.
        self.signal_and_wait(signal, &mut deadline, |status| status.exit.is_some());
        // Once it has exited, the keeper sends a signal to all the processes that it left.
        self.signal_and_wait(signal, &mut deadline, |status| status.empty);
        let exited_in_time = self.started().is_none() || self.status().empty;
        self.kill();
        exited_in_time
    }

    /// Unless `is_done` holds already, sends `signal` and waits until it does.
    fn signal_and_wait(
        &self,
        signal: Signal,
        deadline: &mut Moment,
        is_done: impl Fn(TreeStatus) -> bool,
    ) {
        if self.started().is_none() || is_done(self.status()) {
            return;
        }
        self.signal(signal);
        // A stopped process does not act on a signal until it is continued.
        self.signal(Signal::CONT);
        *deadline = self.wait_within_grace(*deadline, is_done);
    }

    /// Waits until `is_done` holds, or until `deadline`. The first Ctrl-C brings the deadline forward,
    /// and the second ends the wait. Returns the deadline as it then stands.
    pub(super) fn wait_within_grace(
        &self,
        mut deadline: Moment,
        is_done: impl Fn(TreeStatus) -> bool,
    ) -> Moment {
        let can_stop_waiting = || {
            let status = self.status();
            is_done(status) || status.keeper_lost || wait::interrupted_twice()
        };
        wait::until_true(Some(deadline), || can_stop_waiting() || wait::interrupted());
        if wait::interrupted() {
            deadline = deadline.min(Moment::now() + MAX_GRACE_AFTER_INTERRUPT);
            wait::until_true(Some(deadline), can_stop_waiting);
        }
        deadline
    }

    /// Kills whatever is left, and returns once all of it is gone and its output has been read.
    /// A second call does nothing.
    pub fn kill(&self) {
        let Some(mut keeper) = lock(&self.keeper).take() else {
            return;
        };
        let status = self.status();
        match &self.idle_keeper {
            Some(idle) if status.empty && !status.keeper_lost => idle.put(keeper),
            _ => {
                if !keeper.stop() {
                    self.kill_without_keeper();
                }
            }
        }
        self.output.finish_capture();
    }

    fn kill_without_keeper(&self) {
        if let Some(cgroup) = &self.cgroup {
            cgroup.kill();
        }
        let mut members: HashSet<ProcessId> = lock(&self.known_members).iter().copied().collect();
        if let Some(launched) = self.started() {
            members.insert(launched.process);
        }
        // On macOS the orphans can be traced to the keeper, even if it never reported the launch.
        members.insert(ProcessId {
            pid: self.keeper_pid,
            start: self.keeper_start,
        });
        kill_orphaned_tree(members, self.keeper_start);
        if let Some(cgroup) = &self.cgroup {
            cgroup.remove();
        }
    }

    fn request(&self, request: &KeeperRequest) {
        if let Some(keeper) = &*lock(&self.keeper) {
            keeper.request(request);
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
