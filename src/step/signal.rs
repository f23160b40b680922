//! The `signal` step.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{App, Attempt, Failure, Kind, Needs};
use crate::platform::Signal;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Send {
    /// Goes to the launched process or, if that has daemonised, to all that it left running.
    signal: Signal,
}

impl Kind for Send {
    fn describe(&self) -> String {
        format!("signal {}", self.signal)
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Launch
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), Failure> {
        match &attempt.stage.app {
            App::Launched(tree) if tree.started().is_some() && !tree.life().empty => {
                tree.signal(self.signal);
                Ok(())
            }
            _ => Err("the app is not running".to_owned().into()),
        }
    }
}
