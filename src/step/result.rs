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
    pub result: Result<(), StepError>,
    /// The text of each named group in a `log` step's match.
    pub captures: IndexMap<String, String>,
    /// Readings for the metrics of the step's kind. A name may occur several times.
    pub readings: Vec<(String, Reading)>,
}
