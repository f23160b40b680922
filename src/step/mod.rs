//! Steps: the one vocabulary of `ready`, phases, guards, checks and teardown. A file for each kind.

mod exec;
mod feed;
mod file;
mod http;
mod input_idle;
mod llm;
mod log;
mod signal;
mod sleep;
mod stage;
mod window;

use std::time::Duration;

pub use exec::Invocation;
pub use feed::{LogSource, LogStreams};
pub use http::{Endpoint, with_body_excerpt};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use stage::Attempt;
pub use stage::{Environment, LogCursor, StepContext, StepMode};

use crate::platform::Moment;
use crate::results::{Metric, Reading};
use crate::template::{Condition, Scope, Templated};
use crate::units::{Span, Unit};

/// Something to do or to wait for. It succeeds or fails.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Step {
    #[serde(flatten)]
    pub action: StepAction,
    /// How long it may take.
    #[schemars(extend("default" = "30s"))]
    pub timeout: Option<Templated<Span>>,
    /// The step is left out unless this holds.
    pub when: Option<Condition>,
    /// Makes the step's duration a metric of this name, and lets a `latency` collector start from it.
    pub name: Option<String>,
    /// Record whether it was ok, failed or timed out, and go on regardless.
    #[serde(default)]
    pub optional: bool,
    /// Try again until it succeeds or the timeout passes. `ready` always does.
    #[serde(default)]
    pub retry: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StepAction {
    /// Runs a command, which must exit with code 0.
    Exec(exec::Exec),
    /// Waits.
    Sleep(sleep::Sleep),
    /// Sends a signal to the launched process.
    Signal(signal::Send),
    /// Waits for a line of output.
    Log(log::Log),
    /// Makes an HTTP request.
    Http(http::Http),
    /// Waits for a file to exist, to hold some text, or to be gone.
    File(file::File),
    /// Waits for the app's window to be in some state, or closes it.
    Window(window::Window),
    /// Waits until keyboard and pointer have been left alone. As a guard: nobody may touch them.
    InputIdle(input_idle::InputIdle),
    /// Streams answers from a language model, and times them.
    Llm(Box<llm::Llm>),
}

impl StepAction {
    pub fn kind(&self) -> &dyn StepKind {
        match self {
            Self::Exec(kind) => kind,
            Self::Sleep(kind) => kind,
            Self::Signal(kind) => kind,
            Self::Log(kind) => kind,
            Self::Http(kind) => kind,
            Self::File(kind) => kind,
            Self::Window(kind) => kind,
            Self::InputIdle(kind) => kind,
            Self::Llm(kind) => &**kind,
        }
    }
}

/// What each kind of step provides.
pub trait StepKind: Sync {
    /// Names the step in messages. It shows no value from the environment.
    fn describe(&self) -> String;

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure>;

    /// A mistake that the schema cannot see: the key that it is at, and what is wrong.
    fn validate(&self) -> Option<(&'static str, String)> {
        None
    }

    /// What it needs of the scenario.
    fn dependency(&self) -> Dependency<'_> {
        Dependency::Nothing
    }

    /// The environment variable that it takes a key from.
    fn api_key_variable(&self) -> Option<&str> {
        None
    }

    /// Starts listening, ahead of the output that it will look for.
    fn subscribe(&self, _: &LogStreams, _: &Scope) -> Result<(), String> {
        Ok(())
    }

    /// What it measures besides its duration, named relative to the step.
    fn metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    fn guard_kind(&self) -> GuardKind {
        GuardKind::CurrentState
    }

    fn default_timeout(&self) -> Option<Span> {
        Some(Span::seconds(30))
    }

    /// How long it takes for certain.
    fn planned_duration(&self, _: &Scope) -> Duration {
        Duration::ZERO
    }
}

/// What a step sees as a guard or a check, which decides when it is worth trying.
#[derive(Clone, Copy, PartialEq)]
pub enum GuardKind {
    /// How things are at that moment.
    CurrentState,
    /// That nothing has happened since the last look.
    NoEvent,
    /// That something has happened again since the last look, which takes time.
    RecurringEvent,
}

pub enum Dependency<'a> {
    Nothing,
    /// An app, launched or attached.
    App,
    /// An app that we launched.
    Launch,
    /// The output of the launched app or, in a service's `ready`, of that service.
    Output,
    Service(&'a str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepFailure {
    Failed(String),
    TimedOut(String),
    /// The run is ending for another reason.
    Cancelled,
}

impl From<crate::template::TemplateError> for StepFailure {
    fn from(error: crate::template::TemplateError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<String> for StepFailure {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

/// What came of a step.
pub struct StepResult {
    pub started: Moment,
    pub duration: Duration,
    pub result: Result<(), StepFailure>,
    /// The named groups of a `log` step's match.
    pub captures: IndexMap<String, String>,
    /// Values for the kind's own metrics.
    pub values: Vec<(String, Reading)>,
}

impl Step {
    pub fn kind(&self) -> &dyn StepKind {
        self.action.kind()
    }

    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.kind().describe())
    }

    /// Its duration, if it has a name, and what its kind measures.
    pub fn metrics(&self) -> Vec<Metric> {
        let source = format!("the duration of the step {}", self.kind().describe());
        let duration = self
            .name
            .iter()
            .map(|name| Metric::new(name, Unit::seconds(), &source));
        let own = self.kind().metrics().into_iter().map(|metric| Metric {
            name: self.metric_name(&metric.name),
            ..metric
        });
        duration.chain(own).collect()
    }

    pub fn metric_name(&self, own: &str) -> String {
        self.name
            .as_ref()
            .map_or_else(|| own.into(), |name| format!("{name}.{own}"))
    }

    /// `None` when its `when` leaves it out.
    pub fn perform(
        &self,
        stage: &StepContext,
        cursor: &mut LogCursor,
        manner: StepMode,
    ) -> Option<StepResult> {
        let applies = Condition::applies(&self.when, &stage.scope);
        if applies == Ok(false) {
            return None;
        }
        let timeout = applies.and_then(|_| Templated::render_optional(&self.timeout, &stage.scope));
        let limit = timeout
            .clone()
            .ok()
            .flatten()
            .or(self.kind().default_timeout());
        let mut attempt = Attempt::new(stage, cursor, manner, limit);
        if let Some(name) = &self.name {
            stage.log_streams.mark(name, attempt.started);
        }
        let result = timeout.map_err(StepFailure::from).and_then(|_| {
            if self.retry || manner == StepMode::UntilSuccess {
                attempt.keep_trying(|attempt| self.kind().perform(attempt))
            } else {
                self.kind().perform(&mut attempt)
            }
        });
        Some(attempt.conclude(result))
    }
}
