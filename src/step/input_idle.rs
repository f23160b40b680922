//! The `input_idle` step: nobody is at the keyboard or the pointer.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::stage::unknown;
use super::{Attempt, GuardKind, StepFailure, StepKind, StepMode};
use crate::platform::Moment;
use crate::template::Templated;
use crate::units::Span;

/// The display counts in milliseconds, on a clock that may be a tick behind ours.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct InputIdle {
    /// How long there must have been no input. A guard also allows none since the window opened.
    #[schemars(extend("default" = "1s"))]
    duration: Option<Templated<Span>>,
}

impl StepKind for InputIdle {
    fn describe(&self) -> String {
        "input_idle".into()
    }

    fn guard_kind(&self) -> GuardKind {
        GuardKind::NoEvent
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        let desktop = attempt.stage.desktop()?;
        let given = Templated::render_optional(&self.duration, attempt.scope())?;
        let manner = attempt.manner;
        attempt.settle(|| {
            let needed = match manner {
                StepMode::HoldsSince(since) => {
                    (Moment::now() - since).max(given.unwrap_or_default().0)
                }
                _ => given.unwrap_or(Span::seconds(1)).0,
            };
            let idle = desktop.input_idle().map_err(unknown)?;
            Ok((idle + CLOCK_SLACK < needed)
                .then(|| format!("the keyboard or pointer was used {} ago", Span(idle))))
        })
    }
}
