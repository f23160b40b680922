//! A step as the manifest defines it: the keys that all steps have, and the list of kinds.

use schemars::JsonSchema;
use serde::Deserialize;

use super::attempt::{Attempt, StepMode};
use super::context::StepContext;
use super::kind::StepKind;
use super::kinds::{exec, file, http, input_idle, llm, log, signal, sleep, window};
use super::log_matches::LogCursor;
use super::result::StepResult;
use crate::results::Metric;
use crate::template::{Condition, Templated};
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

// The step's `kind` key, with the keys that belong to that kind.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StepAction {
    /// Runs a command, which must exit with code 0.
    Exec(exec::ExecStep),
    /// Waits.
    Sleep(sleep::SleepStep),
    /// Sends a signal to the launched process.
    Signal(signal::SignalStep),
    /// Waits for a line of output.
    Log(log::LogStep),
    /// Makes an HTTP request.
    Http(http::HttpStep),
    /// Waits for a file to exist, to hold some text, or to be gone.
    File(file::FileStep),
    /// Waits for the app's window to be in some state, or closes it.
    Window(window::WindowStep),
    /// Waits until keyboard and pointer have been left alone. As a guard: nobody may touch them.
    InputIdle(input_idle::InputIdleStep),
    /// Streams answers from a language model, and times them.
    Llm(Box<llm::LlmStep>),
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
            Self::Llm(kind) => kind.as_ref(),
        }
    }
}

impl Step {
    pub fn kind(&self) -> &dyn StepKind {
        self.action.kind()
    }

    /// What messages call the step: its `name`, or else a description of what it does.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.kind().describe())
    }

    /// The step's metrics: its duration if it has a name, then whatever its kind measures.
    pub fn metrics(&self) -> Vec<Metric> {
        let mut metrics = Vec::new();
        if let Some(name) = &self.name {
            let source = format!("the duration of the step {}", self.kind().describe());
            metrics.push(Metric::new(name, Unit::seconds(), source));
        }
        for metric in self.kind().metrics() {
            metrics.push(Metric {
                name: self.metric_name(&metric.name),
                ..metric
            });
        }
        metrics
    }

    /// Prefixes one of the kind's metrics with the step's name, if it has one: `ttft` becomes
    /// `chat.ttft` for a step called `chat`.
    pub fn metric_name(&self, relative_name: &str) -> String {
        match &self.name {
            Some(step_name) => format!("{step_name}.{relative_name}"),
            None => relative_name.into(),
        }
    }

    /// Performs the step, with its timeout and retries. Returns `None` if its `when` is false.
    pub fn perform(
        &self,
        context: &StepContext,
        cursor: &mut LogCursor,
        mode: StepMode,
    ) -> Option<StepResult> {
        // A mistake in the template of `when` or of `timeout` fails the step below.
        let rendered_timeout = match Condition::applies(&self.when, &context.scope) {
            Ok(false) => return None,
            Ok(true) => Templated::render_optional(&self.timeout, &context.scope),
            Err(error) => Err(error),
        };
        let timeout = match rendered_timeout {
            Ok(Some(timeout)) => Some(timeout),
            Ok(None) | Err(_) => self.kind().default_timeout(),
        };

        let mut attempt = Attempt::new(context, cursor, mode, timeout);
        if let Some(name) = &self.name {
            context.log_streams.notify_step_start(name, attempt.started);
        }
        let result = if let Err(error) = rendered_timeout {
            Err(error.into())
        } else if self.retry || mode == StepMode::UntilSuccess {
            attempt.retry_until_success(|attempt| self.kind().perform(attempt))
        } else {
            self.kind().perform(&mut attempt)
        };
        Some(attempt.finish(result))
    }
}
