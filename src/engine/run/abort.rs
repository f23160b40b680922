//! The reasons why a run does not count: it failed, was excluded or was interrupted.

use std::io;
use std::sync::Arc;

use super::attach::AttachError;
use super::bound_checks::BoundCheckError;
use super::home::HomeFileError;
use super::stage::RunStage;
use super::step_runner::FailedStep;
use super::teardown_error::TeardownError;
use crate::collect::{CollectorReportError, CollectorStartError};
use crate::engine::profiling::ProfilerError;
use crate::manifest::PhaseError;
use crate::platform::ProcessExit;
use crate::process::{LastLines, LaunchError, UnexpectedExit};
use crate::results::RunStatus;
use crate::step::{
    ClientOverload, DesktopUnavailable, FailureCause, InvocationError, LogStreamError,
};
use crate::template::TemplateError;
use crate::units::Span;

/// Why a run does not count. Every thread of the run that is waiting gets a copy.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RunAbort {
    /// The app is broken.
    #[error("{0}")]
    Failed(Arc<RunFailure>),
    /// The measurement is invalid, through no fault of the app. The run may be replaced.
    #[error("{0}")]
    Excluded(RunExclusion),
    #[error("the runner was interrupted")]
    Interrupted,
}

impl RunAbort {
    pub fn status(&self) -> RunStatus {
        match self {
            Self::Failed(_) => RunStatus::Failed,
            Self::Excluded(_) => RunStatus::Excluded,
            Self::Interrupted => RunStatus::Interrupted,
        }
    }

    /// How the launched app exited, if that exit is what failed the run.
    pub fn app_exit(&self) -> Option<ProcessExit> {
        let Self::Failed(failure) = self else {
            return None;
        };
        match **failure {
            RunFailure::AppExited {
                exit: UnexpectedExit::Exited(exit),
                ..
            } => Some(exit),
            _ => None,
        }
    }
}

impl From<RunFailure> for RunAbort {
    fn from(failure: RunFailure) -> Self {
        Self::Failed(Arc::new(failure))
    }
}

impl From<RunExclusion> for RunAbort {
    fn from(exclusion: RunExclusion) -> Self {
        Self::Excluded(exclusion)
    }
}

/// Why a run failed. The variants are roughly in the order of the run's stages.
#[derive(Debug, thiserror::Error)]
pub enum RunFailure {
    #[error(transparent)]
    HomeFile(HomeFileError),
    /// A step could not subscribe to the output that it will look at.
    #[error(transparent)]
    Subscribe(LogStreamError),
    /// A service's `when` could not be evaluated.
    #[error(transparent)]
    ServiceCondition(TemplateError),
    #[error("the service {name}: {error}")]
    Service { name: String, error: ServiceError },
    #[error(transparent)]
    Desktop(DesktopUnavailable),
    #[error("cannot start a keeper process: {0}")]
    KeeperStart(io::Error),
    /// The app's command line, environment or working directory could not be rendered.
    #[error(transparent)]
    AppCommand(InvocationError),
    #[error("cannot note the container for the watchdog: {0}")]
    ContainerRecord(io::Error),
    #[error(transparent)]
    Attach(AttachError),
    #[error("the collector {name}: {error}")]
    CollectorStart {
        name: String,
        error: CollectorStartError,
    },
    #[error("cannot start sampling: {0}")]
    SamplerStart(io::Error),
    #[error(transparent)]
    TargetStart(LaunchError),
    #[error("the program did not become ready: {0}")]
    AppNotReady(FailedStep),
    #[error("the program exited before `ready` and `setup` had finished")]
    ExitedDuringSetup,
    /// A value of a phase could not be rendered.
    #[error(transparent)]
    PhasePlan(PhaseError),
    #[error(transparent)]
    Step(FailedStep),
    #[error("{} during {stage}{last_lines}", .exit.describe("the program"))]
    AppExited {
        exit: UnexpectedExit,
        stage: RunStage,
        last_lines: LastLines,
    },
    #[error("{} during {stage}{last_lines}", .exit.describe(&format!("the service {name}")))]
    ServiceExited {
        name: String,
        exit: UnexpectedExit,
        stage: RunStage,
        last_lines: LastLines,
    },
    #[error("timed out during {stage}: `protocol.timeout` is {limit}{last_lines}")]
    TimedOut {
        stage: RunStage,
        limit: Span,
        last_lines: LastLines,
    },
    #[error("the check {name}: {reason}")]
    Check { name: String, reason: FailureCause },
    #[error("the collector {name}: {error}")]
    CollectorReport {
        name: String,
        error: CollectorReportError,
    },
    #[error(transparent)]
    Profiler(#[from] ProfilerError),
    #[error(transparent)]
    BoundCheck(BoundCheckError),
    #[error(transparent)]
    Teardown(TeardownError),
}

/// Why a service could not be started.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// Its command line, environment or working directory could not be rendered.
    #[error(transparent)]
    Command(InvocationError),
    /// Its `ready` step could not subscribe to the output that it will look at.
    #[error(transparent)]
    Subscribe(LogStreamError),
    #[error(transparent)]
    Launch(LaunchError),
    #[error(transparent)]
    NotReady(FailedStep),
    #[error(transparent)]
    Export(TemplateError),
}

/// Why a measurement is invalid.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RunExclusion {
    #[error("the guard {name}: {reason}")]
    Guard { name: String, reason: FailureCause },
    #[error("the sampler stalled for {0} during a measurement window")]
    SamplerStalled(Span),
    #[error("another collector stalled, and kept `{name}` {delay} away from the edge of a window")]
    CollectorDelayed { name: String, delay: Span },
    #[error("the machine slept for {0} during a measurement window")]
    MachineSlept(Span),
    #[error("the client could not keep up with the load: {0}")]
    ClientOverloaded(ClientOverload),
    #[error("the run of {arm}, which ran together with this one, was excluded")]
    OtherArm { arm: String },
}
