//! Cancels a run, so that all its threads stop waiting and learn why.

use std::sync::Mutex;

use super::abort::{RunAbort, RunFailure};
use super::stage::RunStage;
use crate::platform::Moment;
use crate::process::wait::{self, lock};

/// Looks for one kind of failure, such as the app's exit. It is given the current stage to name
/// in its message.
type FailureDetector = Box<dyn Fn(&RunStage) -> Option<RunFailure> + Send>;

/// Knows whether a run has to end early. There are three ways, in order of precedence: a thread
/// calls [`cancel`](Self::cancel), the user interrupts us, or a failure detector fires.
#[derive(Default)]
pub struct Cancellation {
    explicit_reason: Mutex<Option<RunAbort>>,
    failure_detectors: Mutex<Vec<FailureDetector>>,
    stage: Mutex<RunStage>,
}

impl Cancellation {
    pub fn set_stage(&self, stage: RunStage) {
        *lock(&self.stage) = stage;
    }

    /// Fails the run whenever `detector` returns a failure. It is called each time that a waiting
    /// thread wakes, and has no thread of its own.
    pub fn add_failure_detector(
        &self,
        detector: impl Fn(&RunStage) -> Option<RunFailure> + Send + 'static,
    ) {
        lock(&self.failure_detectors).push(Box::new(detector));
    }

    /// Ends the run and wakes its threads. If this is called twice, the first reason is kept.
    pub fn cancel(&self, reason: RunAbort) {
        lock(&self.explicit_reason).get_or_insert(reason);
        wait::notify();
    }

    /// Asks the failure detectors only, whether or not the run was cancelled for another reason.
    pub fn detect_failure(&self) -> Option<RunFailure> {
        let stage = lock(&self.stage).clone();
        lock(&self.failure_detectors)
            .iter()
            .find_map(|detector| detector(&stage))
    }

    /// Why the run has to end, if it has to.
    pub fn reason(&self) -> Option<RunAbort> {
        let explicit_reason = lock(&self.explicit_reason).clone();
        if explicit_reason.is_some() {
            return explicit_reason;
        }
        if wait::interrupted() {
            return Some(RunAbort::Interrupted);
        }
        self.detect_failure().map(RunAbort::from)
    }

    /// Fails if the run has to end.
    pub fn check(&self) -> Result<(), RunAbort> {
        match self.reason() {
            Some(reason) => Err(reason),
            None => Ok(()),
        }
    }

    /// Sleeps until `deadline`, but fails as soon as the run has to end.
    pub fn sleep_until(&self, deadline: Moment) -> Result<(), RunAbort> {
        match wait::until(Some(deadline), || self.reason()) {
            Some(reason) => Err(reason),
            None => Ok(()),
        }
    }
}
