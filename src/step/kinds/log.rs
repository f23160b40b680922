//! The `log` step, which waits for a line of output or checks that there was no such line.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::process::LastLines;
use crate::step::attempt::Attempt;
use crate::step::config_error::StepConfigError;
use crate::step::dependency::Dependency;
use crate::step::error::StepError;
use crate::step::kind::{GuardKind, StepKind};
use crate::step::log_matches::{LineMatch, PatternWatch};
use crate::step::log_source::LogSource;
use crate::step::log_streams::{LogStreamError, LogStreams};
use crate::template::{Pattern, Scope};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct LogStep {
    /// The pattern to look for, in each line that was printed since the previous step started. A
    /// line that has satisfied one step cannot satisfy another.
    pub pattern: Pattern,
    /// Invert the condition: succeed if no line has matched so far, and fail if one has. The step
    /// then does not wait.
    #[serde(default)]
    absent: bool,
    #[serde(flatten)]
    source: LogSource,
}

#[derive(Debug, thiserror::Error)]
enum LogStepError {
    #[error("a line matched, although `absent` is set: {0}")]
    UnwantedLine(String),
    #[error("no line matched{0}")]
    NoMatch(LastLines),
}

impl StepKind for LogStep {
    fn describe(&self) -> String {
        format!("log `{}`", self.pattern.as_str())
    }

    fn check_config(&self) -> Result<(), StepConfigError> {
        Ok(self.source.check_config()?)
    }

    fn dependency(&self) -> Dependency<'_> {
        self.source.dependency()
    }

    fn guard_kind(&self) -> GuardKind {
        if self.absent {
            GuardKind::NoEvent
        } else {
            GuardKind::RecurringEvent
        }
    }

    fn start_listening(&self, streams: &LogStreams, scope: &Scope) -> Result<(), LogStreamError> {
        streams.watch(&self.source, &self.pattern, scope)?;
        Ok(())
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepError> {
        let streams = &attempt.context.log_streams;
        let watch = streams.watch(&self.source, &self.pattern, attempt.scope())?;
        streams.read_pending();

        if self.absent {
            return match watch.next_match(attempt.cursor) {
                Some(line) => Err(LogStepError::UnwantedLine(line.text).into()),
                None => Ok(()),
            };
        }
        let line = if attempt.is_guard() {
            let line = watch.next_match(attempt.cursor);
            line.ok_or_else(|| self.no_match_error(attempt))?
        } else {
            self.wait_for_line(&watch, attempt)?
        };
        attempt.cursor.consume(&line);
        attempt.work_ended = Some(line.at);
        attempt.captures = line.captures;
        Ok(())
    }
}

impl LogStep {
    /// Waits for a matching line that no earlier step has consumed.
    fn wait_for_line(
        &self,
        watch: &PatternWatch,
        attempt: &Attempt,
    ) -> Result<LineMatch, StepError> {
        let error = match attempt.wait_for(|| watch.next_match(attempt.cursor)) {
            Ok(line) => return Ok(line),
            Err(error) => error,
        };
        // An app's exit cancels the wait, but the app may have printed the line just before it.
        attempt.context.log_streams.read_pending();
        if let Some(line) = watch.next_match(attempt.cursor) {
            return Ok(line);
        }
        if matches!(error, StepError::Cancelled) {
            return Err(error);
        }
        Err(error.with_timeout_cause(Arc::new(self.no_match_error(attempt))))
    }

    fn no_match_error(&self, attempt: &Attempt) -> LogStepError {
        let streams = &attempt.context.log_streams;
        LogStepError::NoMatch(streams.last_lines(&self.source, attempt.scope()))
    }
}
