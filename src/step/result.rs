//! What a finished step hands back to the engine.

use std::time::Duration;

use indexmap::IndexMap;

use super::error::StepError;
use crate::platform::Moment;
use crate::results::Reading;

/// The outcome of a step, and everything that it measured or captured.
pub struct StepResult {
    pub started: Moment,
    pub duration: Duration,
    pub result: Result<(), StepFailure>,
    /// The text of each named group in a `log` step's match.
    pub captures: IndexMap<String, String>,
    /// Readings for the metrics of the step's kind. A name may occur several times.
    pub values: Vec<(String, Reading)>,
}

/// A [`StepError`] with its cause put into words, as it is stored in the results.
#[derive(Clone, Debug, PartialEq)]
pub enum StepFailure {
    Failed(String),
    TimedOut(String),
    /// The run is ending for a reason that has nothing to do with this step.
    Cancelled,
}

impl From<StepError> for StepFailure {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Failed(cause) => Self::Failed(cause.to_string()),
            StepError::TimedOut(timeout) => Self::TimedOut(timeout.to_string()),
            StepError::Cancelled => Self::Cancelled,
        }
    }
}
