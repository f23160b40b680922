//! The `log` step: a line of output.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Attempt, Failure, Feeds, Kind, Manner, Needs, Origin, Sight};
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
    pub origin: Origin,
}

impl Kind for Log {
    fn describe(&self) -> String {
        format!("log `{}`", self.pattern.as_str())
    }

    fn mistake(&self) -> Option<(&'static str, String)> {
        self.origin.mistake()
    }

    fn needs(&self) -> Needs<'_> {
        self.origin.needs()
    }

    fn sight(&self) -> Sight {
        if self.absent {
            Sight::Past
        } else {
            Sight::Recurrence
        }
    }

    fn listen(&self, feeds: &Feeds, scope: &Scope) -> Result<(), String> {
        feeds.watch(&self.origin, &self.pattern, scope).map(drop)
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), Failure> {
        let (feeds, scope) = (&attempt.stage.feeds, attempt.scope());
        let matches = feeds.watch(&self.origin, &self.pattern, scope)?;
        let cursor = &*attempt.cursor;
        let next = || {
            let matches = lock(&matches);
            matches
                .iter()
                .find(|found| found.at >= cursor.since && !cursor.consumed.contains(&found.line))
                .cloned()
        };
        feeds.catch_up();
        if self.absent {
            return next().map_or(Ok(()), |found| {
                Err(format!("there was such a line: {}", found.text).into())
            });
        }
        let unmatched = || feeds.explain(&self.origin, scope, "no line matched");
        let found = match attempt.manner {
            Manner::Holds(_) => next().ok_or_else(unmatched)?,
            _ => attempt.wait(next).or_else(|failure| {
                // An app that has just exited may have printed the line first.
                feeds.catch_up();
                next().ok_or_else(|| {
                    if failure == Failure::Halted {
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
