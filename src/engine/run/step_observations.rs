//! Turns the result of a step into observations: one for each request, and one for the step.

use crate::platform::Moment;
use crate::results::Reading;
use crate::step::{Observation, ObservationKind, ObservationOutcome, Step, StepError, StepResult};

/// The observations of a step that was performed. Their readings are named as the step's metrics.
pub fn of_result(step: &Step, result: &StepResult) -> Vec<Observation> {
    let mut observations = result.requests.clone();
    for request in &mut observations {
        for (name, _) in &mut request.readings {
            *name = step.metric_name(name);
        }
    }

    let mut whole_step = Observation::new(ObservationKind::Step, result.started);
    whole_step.labels = result.captures.clone();
    if let Err(error) = &result.result {
        whole_step = whole_step.with_error(error);
        // A request that failed has said which values are missing. Without one, the step failed
        // before it could send a request, or while it was waiting for one.
        if observations.iter().all(Observation::is_ok) {
            for metric in step.kind().metrics() {
                whole_step = whole_step.with_missing_value(step.metric_name(&metric.name));
            }
        }
    }
    if let Some(name) = &step.name {
        let seconds = result.duration.as_secs_f64();
        whole_step = match &result.result {
            Ok(()) => whole_step.with_reading(name, Reading::Exact(seconds)),
            Err(StepError::TimedOut(timeout)) => {
                let reason = format!("the step timed out after {}", timeout.limit);
                whole_step.with_reading(name, Reading::AtLeast(seconds, reason))
            }
            Err(StepError::Failed(_) | StepError::Cancelled) => whole_step.with_missing_value(name),
        };
    }
    observations.push(whole_step);
    observations
}

/// The observation of a step whose `when` is false.
pub fn of_skipped(step: &Step) -> Observation {
    let reason = "the step was skipped, because its `when` is false";
    let mut observation = Observation::new(ObservationKind::Step, Moment::now())
        .with_outcome(ObservationOutcome::Skipped, reason);
    for metric in step.metrics() {
        observation = observation.with_missing_value(metric.name);
    }
    observation
}
