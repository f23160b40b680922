//! Runs steps, keeps what they measure, and counts how the optional ones end.

use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

use crate::collect::{TimeWindow, WindowReadings};
use crate::platform::Moment;
use crate::process::wait::lock;
use crate::results::{OptionalStep, Reading, StepOutcome};
use crate::step::{FailureCause, LogCursor, Step, StepContext, StepError, StepMode, StepResult};

/// A step that is not optional failed or timed out.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the step {label}: {reason}")]
pub struct FailedStep {
    label: String,
    reason: FailureCause,
}

/// Why a list of steps cannot go on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StepAbort {
    #[error(transparent)]
    Failed(FailedStep),
    /// The step's context was cancelled, for a reason that the step does not know.
    #[error("a step was cancelled")]
    Cancelled,
}

/// What the result of a step means for the run.
pub enum StepVerdict {
    Succeeded,
    /// The step did not succeed, but it is optional.
    Tolerated,
    /// The step failed or timed out, for this reason.
    Failed(FailureCause),
    Cancelled,
}

/// Why a metric of a step has no value.
#[derive(Debug, thiserror::Error)]
enum NoStepReading {
    #[error("the step was skipped, because its `when` is false")]
    LeftOut,
    #[error("the step did not succeed")]
    Unsuccessful,
    #[error("the step did not start inside the window")]
    OutsideWindow,
}

/// One value of a step's metric.
struct StepReading {
    step_started: Moment,
    reading: Reading,
}

/// What optional steps are counted by.
#[derive(PartialEq, Eq, Hash)]
struct OptionalStepKey {
    phase: Option<String>,
    label: String,
    outcome: StepOutcome,
}

/// Runs the steps of one run, from any of its threads.
#[derive(Default)]
pub struct StepRunner {
    /// The readings that have not been drained yet, by the name of the metric.
    readings: Mutex<IndexMap<String, Vec<StepReading>>>,
    optional_steps: Mutex<IndexMap<OptionalStepKey, OptionalStep>>,
}

impl StepRunner {
    /// Runs one step and keeps its readings. Returns the named groups that it captured.
    pub fn run(
        &self,
        step: &Step,
        phase: Option<&str>,
        context: &StepContext,
        cursor: &mut LogCursor,
        mode: StepMode,
    ) -> Result<IndexMap<String, String>, StepAbort> {
        let Some(result) = step.perform(context, cursor, mode) else {
            self.keep_absent(step, Moment::now(), NoStepReading::LeftOut);
            return Ok(IndexMap::new());
        };
        let label = step.label();
        match self.assess(&label, step, phase, &result) {
            StepVerdict::Succeeded => {
                let mut readings = Vec::new();
                if let Some(name) = &step.name {
                    readings.push((name.clone(), Reading::Exact(result.duration.as_secs_f64())));
                }
                for (name, reading) in result.readings {
                    readings.push((step.metric_name(&name), reading));
                }
                self.keep(result.started, readings);
            }
            StepVerdict::Tolerated => {
                self.keep_absent(step, result.started, NoStepReading::Unsuccessful);
            }
            StepVerdict::Failed(reason) => {
                return Err(StepAbort::Failed(FailedStep { label, reason }));
            }
            StepVerdict::Cancelled => return Err(StepAbort::Cancelled),
        }
        Ok(result.captures)
    }

    /// Runs `steps` in order, until one fails or `context` is cancelled.
    pub fn run_all(
        &self,
        steps: &[Step],
        phase: Option<&str>,
        context: &StepContext,
        cursor: &mut LogCursor,
    ) -> Result<(), StepAbort> {
        for step in steps {
            if (context.is_cancelled)() {
                return Err(StepAbort::Cancelled);
            }
            self.run(step, phase, context, cursor, StepMode::Once)?;
        }
        Ok(())
    }

    /// Decides what `result` means for the run. An optional step is also counted, under `label`.
    pub fn assess(
        &self,
        label: &str,
        step: &Step,
        phase: Option<&str>,
        result: &StepResult,
    ) -> StepVerdict {
        let (outcome, failure_reason): (_, Option<FailureCause>) = match &result.result {
            Ok(()) => (StepOutcome::Ok, None),
            Err(StepError::Failed(cause)) => (StepOutcome::Failed, Some(cause.clone())),
            Err(StepError::TimedOut(timeout)) => {
                (StepOutcome::TimedOut, Some(Arc::new(timeout.clone())))
            }
            Err(StepError::Cancelled) => return StepVerdict::Cancelled,
        };
        if step.optional {
            let key = OptionalStepKey {
                phase: phase.map(str::to_owned),
                label: label.to_owned(),
                outcome,
            };
            self.count_optional(key, result.duration.as_secs_f64(), failure_reason.as_ref());
        }
        match failure_reason {
            None => StepVerdict::Succeeded,
            Some(_) if step.optional => StepVerdict::Tolerated,
            Some(reason) => StepVerdict::Failed(reason),
        }
    }

    /// Updates the count and the running mean of the duration. Only the first reason is kept.
    fn count_optional(
        &self,
        key: OptionalStepKey,
        seconds: f64,
        failure_reason: Option<&FailureCause>,
    ) {
        let mut optional_steps = lock(&self.optional_steps);
        let tally = optional_steps
            .entry(key)
            .or_insert_with_key(|key| OptionalStep {
                step: key.label.clone(),
                phase: key.phase.clone(),
                outcome: key.outcome,
                count: 0,
                seconds: 0.0,
                why: failure_reason.map(ToString::to_string),
            });
        tally.count += 1;
        tally.seconds += (seconds - tally.seconds) / f64::from(tally.count);
    }

    /// How often each optional step has ended in each way.
    pub fn optional_steps(&self) -> Vec<OptionalStep> {
        lock(&self.optional_steps).values().cloned().collect()
    }

    /// Keeps an absent reading for each of the step's metrics.
    fn keep_absent(&self, step: &Step, step_started: Moment, reason: NoStepReading) {
        let metrics = step.metrics().into_iter();
        let readings = metrics.map(|metric| (metric.name, Reading::absent(&reason)));
        self.keep(step_started, readings.collect());
    }

    fn keep(&self, step_started: Moment, new_readings: Vec<(String, Reading)>) {
        let mut readings = lock(&self.readings);
        for (name, reading) in new_readings {
            readings.entry(name).or_default().push(StepReading {
                step_started,
                reading,
            });
        }
    }

    /// Summarises the readings from inside `window` into `summary`, and forgets all readings.
    ///
    /// A step belongs to the window in which it started. Otherwise the slow ones, which are the
    /// likeliest to be running when the window ends, would be lost.
    pub fn drain_readings(&self, window: &TimeWindow, summary: &mut WindowReadings) {
        let readings_by_metric = std::mem::take(&mut *lock(&self.readings));
        let outside_window = NoStepReading::OutsideWindow.to_string();
        for (name, mut readings) in readings_by_metric {
            readings.retain(|kept| window.contains(kept.step_started));
            let values = readings.iter().map(|kept| kept.reading.value()).collect();
            let first_reason = readings.iter().find_map(|kept| kept.reading.reason());
            let reason_if_empty = first_reason.unwrap_or(&outside_window);
            summary.add_series_with_gaps(&name, values, reason_if_empty);
        }
    }

    /// Forgets the readings that have not been drained.
    pub fn discard_readings(&self) {
        lock(&self.readings).clear();
    }
}
