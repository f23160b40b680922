//! A container that the run launches with the user's own `run` command.
//!
//! That command runs under a keeper, and passes on the container's output and its exit code. The
//! processes that are measured are those in the container, and none of the engine's.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::interface::{StopNote, Target, TargetScanner, UnseenApp};
use super::launched::StopPolicy;
use crate::platform::{
    self, Capabilities, LaunchedProcess, Moment, Pid, Signal, Snapshot, TreeRoot, TreeScanner,
};
use crate::process::container::{ContainerProcesses, ContainerRecord, RunningContainer};
use crate::process::control_command::ControlError;
use crate::process::keeper::Program;
use crate::process::output::LastLines;
use crate::process::process_tree::{LaunchError, ProcessTree};
use crate::process::tree_status::{TreeStatus, UnexpectedExit};
use crate::process::wait;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long the engine's client may take to exit after its container has.
const CLIENT_EXIT_DELAY: Duration = Duration::from_secs(1);

pub struct ContainerTarget {
    client: Arc<ProcessTree>,
    program: Program,
    record: ContainerRecord,
    stop_policy: StopPolicy,
    container_id: OnceLock<String>,
    processes: Arc<FoundProcesses>,
}

/// It is set once the container has started.
type FoundProcesses = OnceLock<Result<ContainerProcesses, UnseenApp>>;

impl ContainerTarget {
    /// `client` is a keeper that has not launched anything yet. `program` must give the container
    /// the label of `record`.
    pub fn new(
        client: Arc<ProcessTree>,
        program: Program,
        record: ContainerRecord,
        stop_policy: StopPolicy,
    ) -> Self {
        Self {
            client,
            program,
            record,
            stop_policy,
            container_id: OnceLock::new(),
            processes: Arc::default(),
        }
    }

    fn visible_processes(&self) -> Option<&ContainerProcesses> {
        self.processes.get()?.as_ref().ok()
    }

    fn has_client_exited(&self) -> bool {
        let status = self.client.status();
        status.exit.is_some() || status.keeper_lost
    }

    /// Waits until the container runs. It is `None` if the client exits or the run ends first.
    fn wait_for_container(
        &self,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<RunningContainer>, ControlError> {
        let ContainerRecord { engine, label, .. } = &self.record;
        let is_over = || self.has_client_exited() || is_cancelled();
        while !wait::until_true(Some(Moment::now() + POLL_INTERVAL), is_over) {
            if self.container_id.get().is_none()
                && let Some(id) = engine.containers_with_label(label)?.pop()
            {
                self.container_id.get_or_init(|| id);
            }
            // This fails if the container has exited and, with `--rm`, is gone already.
            if let Some(id) = self.container_id.get()
                && let Ok(Some(container)) = engine.inspect_container(id)
            {
                return Ok(Some(container));
            }
        }
        Ok(None)
    }

    fn find_processes(
        &self,
        container: &RunningContainer,
    ) -> Result<ContainerProcesses, UnseenApp> {
        container.processes().map_err(|not_here| {
            let deadline = Moment::now() + CLIENT_EXIT_DELAY;
            if wait::until_true(Some(deadline), || self.has_client_exited()) {
                return UnseenApp::ExitedTooSoon;
            }
            not_here.into()
        })
    }

    /// Asks the container to stop, and returns false if it does not within the grace period.
    fn stop_gracefully(&self) -> bool {
        if self.has_client_exited() || !self.signal(self.stop_policy.signal) {
            return true;
        }
        let deadline = Moment::now() + self.stop_policy.grace.0;
        self.client
            .wait_within_grace(deadline, |status| status.exit.is_some());
        self.has_client_exited()
    }
}

impl Target for ContainerTarget {
    fn scanner(&self, capabilities: &Capabilities) -> Box<dyn TargetScanner> {
        Box::new(ContainerScanner {
            processes: self.processes.clone(),
            scanner: TreeScanner::new(TreeRoot::Container, capabilities.exit_records.is_ok()),
            has_started: false,
        })
    }

    fn root(&self) -> TreeRoot {
        match self.visible_processes() {
            Some(processes) => TreeRoot::Attached(processes.main),
            None => TreeRoot::Container,
        }
    }

    fn start(&self, is_cancelled: &dyn Fn() -> bool) -> Result<(), LaunchError> {
        self.client.launch(&self.program)?;
        let processes = match self.wait_for_container(is_cancelled)? {
            Some(container) => self.find_processes(&container),
            None => Err(UnseenApp::ExitedTooSoon),
        };
        self.processes.get_or_init(|| processes);
        Ok(())
    }

    fn unseen_app(&self) -> Option<UnseenApp> {
        self.processes.get()?.as_ref().err().cloned()
    }

    fn stop(&self) -> Option<StopNote> {
        let stopped_in_time = self.stop_gracefully();
        // podman's own helpers are under the keeper, and do their part of the removal. A client that
        // is still creating the container must be gone before it is removed for good.
        let _ = self.record.engine.remove_with_label(&self.record.label);
        self.client.kill();
        if let Err(error) = self.record.remove_container() {
            return Some(StopNote::ContainerRemains(error));
        }
        let StopPolicy { signal, grace, .. } = self.stop_policy;
        (!stopped_in_time).then_some(StopNote::Killed { signal, grace })
    }

    fn is_launched(&self) -> bool {
        true
    }

    fn launched_process(&self) -> Option<LaunchedProcess> {
        let processes = self.visible_processes()?;
        Some(LaunchedProcess {
            process: processes.main,
            at: self.launched_at()?,
            in_cgroup: processes.cgroup.is_some(),
        })
    }

    /// The launch is that of the client, so the time to create the container comes after it.
    fn launched_at(&self) -> Option<Moment> {
        Some(self.client.started()?.at)
    }

    fn main_pid(&self) -> Option<Pid> {
        Some(self.visible_processes()?.main.pid)
    }

    fn contains(&self, pid: Pid) -> bool {
        match self.visible_processes() {
            Some(ContainerProcesses {
                cgroup: Some(cgroup),
                ..
            }) => cgroup.contains(pid),
            Some(ContainerProcesses { main, .. }) => {
                platform::self_and_ancestors(pid).any(|ancestor| ancestor == main.pid)
            }
            None => false,
        }
    }

    /// The client exits when the container does, and with its code.
    fn status(&self) -> TreeStatus {
        let status = self.client.status();
        TreeStatus {
            empty: status.exit.is_some(),
            ..status
        }
    }

    fn unexpected_exit(&self, may_daemonise: &dyn Fn(Moment) -> bool) -> Option<UnexpectedExit> {
        self.stop_policy
            .unexpected_exit(self.status(), may_daemonise)
    }

    /// The engine takes a tenth of a second to pass a signal on, so it is asked only if it must be.
    fn signal(&self, signal: Signal) -> bool {
        if let Some(processes) = self.visible_processes()
            && platform::signal_process(processes.main, signal)
        {
            return true;
        }
        let id = self.container_id.get();
        id.is_some_and(|id| self.record.engine.signal(id, signal).is_ok())
    }

    fn last_lines(&self) -> LastLines {
        self.client.output.last_lines()
    }

    fn helper_cpu_time(&self) -> Duration {
        Duration::from_nanos(platform::process_cpu_time(self.client.keeper_pid()).unwrap_or(0))
    }
}

struct ContainerScanner {
    processes: Arc<FoundProcesses>,
    scanner: TreeScanner,
    has_started: bool,
}

impl TargetScanner for ContainerScanner {
    fn root(&self) -> TreeRoot {
        TreeRoot::Container
    }

    fn snapshot(&mut self, at_window_edge: bool) -> Option<Snapshot> {
        if !self.has_started {
            let processes = self.processes.get()?.as_ref().ok()?;
            self.has_started = true;
            self.scanner.add_root(processes.main);
            if let Some(cgroup) = &processes.cgroup {
                self.scanner.follow_cgroup(cgroup);
            }
            // The container is older than the search for new pids, so the first one must be complete.
            return Some(self.scanner.snapshot(true, |_| Vec::new()));
        }
        // The engine reaps the container's main process, and tells us nothing about it.
        Some(self.scanner.snapshot(at_window_edge, |_| Vec::new()))
    }

    fn reset_peaks(&mut self) {
        self.scanner.reset_peaks();
    }
}
