//! The `sleep` step, which waits for a fixed time.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::attempt::Attempt;
use crate::step::error::StepError;
use crate::step::kind::StepKind;
use crate::template::{Scope, Templated};
use crate::units::Span;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct SleepStep {
    /// How long to wait.
    duration: Templated<Span>,
}

impl StepKind for SleepStep {
    fn describe(&self) -> String {
        "sleep".into()
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepError> {
        let Span(duration) = self.duration.render(attempt.scope())?;
        attempt.sleep(duration)
    }

    fn default_timeout(&self) -> Option<Span> {
        None
    }

    fn planned_duration(&self, scope: &Scope) -> Duration {
        self.duration.render(scope).unwrap_or_default().0
    }
}
