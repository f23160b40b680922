//! The `log` step: a line of output.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Attempt, Dependency, GuardKind, LogSource, LogStreams, StepFailure, StepKind, StepMode,
};
use crate::process::wait::lock;
use crate::template::{Pattern, Scope};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Log {
    /// Looked for in each line since the start of the step before. A line satisfies one step only.
    pub pattern: Pattern,
    /// Succeed if there has been no such line, without waiting.
    #[serde(default)]
    absent: bool,
    #[serde(flatten)]
    pub origin: LogSource,
}

impl StepKind for Log {
    fn describe(&self) -> String {
        format!("log `{}`", self.pattern.as_str())
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        self.origin.validate()
    }

    fn dependency(&self) -> Dependency<'_> {
        self.origin.dependency()
    }

    fn guard_kind(&self) -> GuardKind {
        if self.absent {
            GuardKind::NoEvent
        } else {
            GuardKind::RecurringEvent
        }
    }

    fn subscribe(&self, feeds: &LogStreams, scope: &Scope) -> Result<(), String> {
        feeds.watch(&self.origin, &self.pattern, scope).map(drop)
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        let (feeds, scope) = (&attempt.stage.log_streams, attempt.scope());
        let matches = feeds.watch(&self.origin, &self.pattern, scope)?;
        let cursor = &*attempt.cursor;
        let next = || {
            let matches = lock(&matches);
            matches
                .iter()
                .find(|found| found.at >= cursor.since && !cursor.consumed.contains(&found.line))
                .cloned()
        };
        feeds.read_pending();
        if self.absent {
            return next().map_or(Ok(()), |found| {
                Err(format!("there was such a line: {}", found.text).into())
            });
        }
        let unmatched = || feeds.explain(&self.origin, scope, "no line matched");
        let found = match attempt.manner {
            StepMode::HoldsSince(_) => next().ok_or_else(unmatched)?,
            _ => attempt.wait(next).or_else(|failure| {
                // An app that has just exited may have printed the line first.
                feeds.read_pending();
                next().ok_or_else(|| {
                    if failure == StepFailure::Cancelled {
                        failure
                    } else {
                        attempt.timed_out(&unmatched())
                    }
                })
            })?,
        };
        attempt.cursor.consumed.insert(found.line);
        (attempt.ended, attempt.captures) = (Some(found.at), found.captures);
        Ok(())
    }
}
