//! What the engine, the steps and the collectors may ask of any target.

use std::time::Duration;

use crate::platform::topology::Pinning;
use crate::platform::{
    Capabilities, LaunchedProcess, Moment, Pid, ProcessExit, Signal, Snapshot, TreeRoot,
};
use crate::process::client_command::ClientCommand;
use crate::process::container::NotOnThisHost;
use crate::process::control_command::ControlError;
use crate::process::output::LastLines;
use crate::process::process_tree::LaunchError;
use crate::process::tree_status::{TreeStatus, UnexpectedExit};
use crate::units::Span;

/// A set of processes that is started, sampled and stopped as one.
///
/// A run calls [`scanner`](Self::scanner) first, so that measuring is ready before anything runs,
/// then [`start`](Self::start) and, whatever happened in between, [`stop`](Self::stop).
pub trait Target: Send + Sync {
    /// Returns a source of snapshots of the target's processes.
    fn scanner(&self, capabilities: &Capabilities) -> Box<dyn TargetScanner>;

    /// The process at the top of its tree.
    fn root(&self) -> TreeRoot;

    /// A start that takes long ends early once `is_cancelled` holds.
    fn start(&self, is_cancelled: &dyn Fn() -> bool) -> Result<(), LaunchError>;

    /// Why the app's processes cannot be measured, if they cannot. It is known once it has started.
    fn unseen_app(&self) -> Option<UnseenApp> {
        None
    }

    /// Ends all that `start` began, and returns what was unusual about that.
    fn stop(&self) -> Option<StopNote>;

    /// Whether the run starts and stops it. If not, it outlives the run and is never signalled.
    fn is_launched(&self) -> bool;

    /// The process that `start` began, once it has.
    fn launched_process(&self) -> Option<LaunchedProcess>;

    /// When `start` began, once it has.
    fn launched_at(&self) -> Option<Moment> {
        Some(self.launched_process()?.at)
    }

    /// The process that was launched or attached to.
    fn main_pid(&self) -> Option<Pid>;

    /// Whether the process `pid` is part of the target.
    fn contains(&self, pid: Pid) -> bool;

    fn status(&self) -> TreeStatus;

    /// Says how the target ended, if it should still be running. A main process that exits cleanly
    /// and leaves others behind has daemonised, provided that `may_daemonise` accepts the time of
    /// its exit.
    fn unexpected_exit(&self, may_daemonise: &dyn Fn(Moment) -> bool) -> Option<UnexpectedExit>;

    /// How often to call `unexpected_exit`, for a target whose end wakes no waiting thread.
    fn poll_interval(&self) -> Option<Duration> {
        None
    }

    /// Sends `signal` to the main process or, if that has daemonised, to all that it left running.
    /// Returns false if there is nothing that may be signalled.
    fn signal(&self, _signal: Signal) -> bool {
        false
    }

    /// The last lines that the target printed, or none if we cannot read its output.
    fn last_lines(&self) -> LastLines {
        LastLines::default()
    }

    /// The CPUs and memory nodes that the kernel really gave it.
    fn applied_pinning(&self) -> Option<Pinning> {
        None
    }

    /// The CPU time of the helper processes that watch it, which is part of the cost of measuring.
    fn helper_cpu_time(&self) -> Duration {
        Duration::ZERO
    }
}

/// Takes snapshots of one target.
pub trait TargetScanner: Send {
    fn root(&self) -> TreeRoot;

    /// Returns `None` until the target has started. At the edge of a window everything is read,
    /// whatever it costs.
    fn snapshot(&mut self, at_window_edge: bool) -> Option<Snapshot>;

    /// Makes each process's peak RSS start again from its present size, where that is allowed.
    fn reset_peaks(&mut self);
}

/// Why a target has no figures for the app's processes.
#[derive(Clone, Debug, thiserror::Error)]
pub enum UnseenApp {
    #[error(transparent)]
    BehindClient(#[from] ClientCommand),
    #[error(transparent)]
    OnOtherHost(#[from] NotOnThisHost),
    #[error("the container exited before its processes could be found")]
    ExitedTooSoon,
}

/// Something unusual about how a target stopped. It is noted in the results, and fails no run.
#[derive(Debug, thiserror::Error)]
pub enum StopNote {
    #[error("the program did not exit within {grace} of {signal}, and was killed")]
    Killed { signal: Signal, grace: Span },
    #[error(
        "the launched process exited early, so the processes that it left running were measured"
    )]
    Daemonised,
    #[error("some processes outlived the program, and were measured only until it exited")]
    LeftProcessesBehind,
    #[error("the program {0} while it was being stopped")]
    Crashed(ProcessExit),
    #[error("the container could not be removed: {0}")]
    ContainerRemains(ControlError),
}
