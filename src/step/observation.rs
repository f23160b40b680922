//! An observation: one step, request or matched line, with its outcome, labels and values.
//!
//! A run stores every observation, and the statistics of a series are computed from them.

use std::fmt::Display;

use indexmap::IndexMap;
use serde::Serialize;

use super::error::StepError;
use crate::platform::Moment;
use crate::results::Reading;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ObservationKind {
    Step,
    /// One request of a step that makes several.
    Request,
    /// A line of output that matched a `log` collector's pattern.
    Line,
    /// One start of a `latency` collector's timer.
    Latency,
    /// A number in a row that a `json` collector selected.
    Row,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ObservationOutcome {
    Ok,
    /// A step or a request failed, a line could not be read, or a timer's end never came.
    Failed,
    TimedOut,
    /// The step's `when` was false.
    Skipped,
    /// It was still in progress when the run ended.
    Unfinished,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub kind: ObservationKind,
    /// When it started, or when the line arrived.
    pub at: Moment,
    pub outcome: ObservationOutcome,
    /// Why the outcome is not `Ok`.
    pub reason: Option<String>,
    /// What tells it apart from others of its source, such as the named groups of a pattern.
    pub labels: IndexMap<String, String>,
    /// The length that the step asked for, if this is a request with a generated prompt.
    pub prompt_length: Option<u32>,
    /// Its values, by the name of their series. One that it should have given, but did not, is
    /// absent: that is what marks the statistics of the series as partial.
    pub readings: Vec<(String, Reading)>,
}

impl Observation {
    /// A successful observation that has no labels or values yet.
    pub fn new(kind: ObservationKind, at: Moment) -> Self {
        Self {
            kind,
            at,
            outcome: ObservationOutcome::Ok,
            reason: None,
            labels: IndexMap::new(),
            prompt_length: None,
            readings: Vec::new(),
        }
    }

    pub fn with_outcome(self, outcome: ObservationOutcome, reason: impl Display) -> Self {
        Self {
            outcome,
            reason: Some(reason.to_string()),
            ..self
        }
    }

    /// Sets the outcome and the reason that `error` stands for.
    pub fn with_error(self, error: &StepError) -> Self {
        match error {
            StepError::Failed(cause) => self.with_outcome(ObservationOutcome::Failed, cause),
            StepError::TimedOut(timeout) => {
                self.with_outcome(ObservationOutcome::TimedOut, timeout)
            }
            StepError::Cancelled => {
                self.with_outcome(ObservationOutcome::Unfinished, "the run ended")
            }
        }
    }

    pub fn with_reading(mut self, series: impl Into<String>, reading: Reading) -> Self {
        self.readings.push((series.into(), reading));
        self
    }

    /// Records that this observation gave no value for `series`, for the reason of its outcome.
    pub fn with_missing_value(self, series: impl Into<String>) -> Self {
        let reading = Reading::Absent(self.reason.clone().unwrap_or_default());
        self.with_reading(series, reading)
    }

    pub fn is_ok(&self) -> bool {
        self.outcome == ObservationOutcome::Ok
    }
}
