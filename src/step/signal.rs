//! The `signal` step.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Attempt, Dependency, StepFailure, StepKind};
use crate::platform::Signal;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Send {
    /// Goes to the launched process or, if that has daemonised, to all that it left running.
    signal: Signal,
}

impl StepKind for Send {
    fn describe(&self) -> String {
        format!("signal {}", self.signal)
    }

    fn dependency(&self) -> Dependency<'_> {
        Dependency::Launch
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        match &attempt.stage.target {
            Some(target) if target.signal(self.signal) => Ok(()),
            _ => Err("the app is not running".to_owned().into()),
        }
    }
}
