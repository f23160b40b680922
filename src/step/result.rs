//! What a finished step hands back to the engine.

use std::time::Duration;

use indexmap::IndexMap;

use super::error::StepError;
use super::observation::Observation;
use crate::platform::Moment;

/// The outcome of a step, and everything that it measured or captured.
pub struct StepResult {
    pub started: Moment,
    pub duration: Duration,
    pub result: Result<(), StepError>,
    /// The text of each named group in a `log` step's match.
    pub captures: IndexMap<String, String>,
    /// The requests that the step made, with readings for the metrics of its kind.
    pub requests: Vec<Observation>,
}
