//! The `sleep` step.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Attempt, StepFailure, StepKind};
use crate::template::{Scope, Templated};
use crate::units::Span;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Sleep {
    /// How long to wait.
    duration: Templated<Span>,
}

impl StepKind for Sleep {
    fn describe(&self) -> String {
        "sleep".into()
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        attempt.pause(self.duration.render(attempt.scope())?.0)
    }

    fn default_timeout(&self) -> Option<Span> {
        None
    }

    fn planned_duration(&self, scope: &Scope) -> Duration {
        self.duration.render(scope).unwrap_or_default().0
    }
}
