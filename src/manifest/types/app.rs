//! The `launch`, `attach` and `services` sections: the measured app and the helpers around it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::platform::Signal;
use crate::process::accounting::ProcessMatcher;
use crate::step::{Invocation, Step};
use crate::template::{Condition, PathTemplate, Template, Templated};
use crate::units::Span;

// How to start and stop a program, which is either the app or a service.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Launch {
    #[serde(flatten)]
    pub invocation: Invocation,
    /// Make its stdout a terminal, for a program that holds its output back otherwise.
    #[serde(default)]
    pub pty: bool,
    /// A step that is tried until it succeeds, which shows that the program has started up.
    pub ready: Option<Step>,
    /// How it is ended.
    #[serde(default)]
    pub stop: Stop,
}

// How a launched program is asked to exit at the end of a run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stop {
    /// Sent to the launched process, and then to whatever it leaves behind.
    #[schemars(extend("default" = "TERM"))]
    pub signal: Signal,
    /// How long they have before they are killed.
    #[schemars(extend("default" = "10s"))]
    pub grace: Span,
}

impl Default for Stop {
    fn default() -> Self {
        Self {
            signal: Signal::TERM,
            grace: Span::seconds(10),
        }
    }
}

// A helper program that runs beside the app and is not measured, such as a display server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Service {
    #[serde(flatten)]
    pub launch: Launch,
    /// Environment variables for later services, the app and steps, and `services.NAME.KEY` in templates.
    /// The named groups of a `log` step in `ready` are under `services.NAME` too, and can be used here.
    #[serde(default)]
    pub exports: IndexMap<String, Template>,
    /// The service is left out unless this holds.
    pub when: Option<Condition>,
}

/// Give `pid`, or `pid_file`, or patterns that fit exactly one process and its descendants.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Attach {
    /// The process's id.
    pub pid: Option<Templated<u32>>,
    /// A file that holds the process's id.
    pub pid_file: Option<PathTemplate>,
    #[serde(flatten)]
    pub matcher: ProcessMatcher,
}
