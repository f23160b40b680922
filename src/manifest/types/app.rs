//! The `launch`, `attach` and `services` sections: the measured app and the helpers around it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::variable_pattern::VariablePattern;
use crate::platform::{ProcessExit, Signal};
use crate::process::accounting::ProcessMatcher;
use crate::process::{Program, Stream};
use crate::step::{Environment, Invocation, InvocationError, Step};
use crate::template::{CommandLine, Condition, PathTemplate, Scope, Template, Templated};
use crate::units::Span;

/// How to start the app, how to tell that it is ready, and how to stop it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Launch {
    #[serde(flatten)]
    pub invocation: Invocation,
    /// More environment variables that the program gets from `runner`'s own environment, as names
    /// in which `*` stands for any text. This overrides the variables of the fresh home too, so
    /// `["*"]` gives the program your whole environment and your real home.
    #[serde(default)]
    pub inherit_env: Vec<VariablePattern>,
    /// A file that the program reads as its standard input, from the start in every run. By default
    /// it has no input.
    pub stdin: Option<PathTemplate>,
    /// The output streams that lead to the null device, and not to the run's logs. A program that
    /// prints much is then not slowed down by a pipe.
    #[serde(default)]
    pub discard: Vec<Stream>,
    /// The exit codes with which a run from launch to exit is successful. No gate passes if a
    /// candidate gives a code more often than the baseline does. A service cannot have this key.
    #[schemars(length(min = 1), extend("default" = [0]))]
    pub exit_codes: Option<Vec<u8>>,
    /// Connect the program's stdout to a pseudo-terminal. Use this for a program that buffers its
    /// output when it writes to a pipe.
    #[serde(default)]
    pub pty: bool,
    /// A step that shows that the program has finished starting. It is retried until it succeeds or
    /// its `timeout` passes.
    pub ready: Option<Step>,
    /// How the program is stopped at the end of a run.
    #[serde(default)]
    pub stop: Stop,
}

impl Launch {
    /// Renders the templates. The program's environment is `base_env` plus the `env` key.
    pub fn to_program(
        &self,
        scope: &Scope,
        base_env: &Environment,
    ) -> Result<Program, InvocationError> {
        let mut program = self.invocation.to_program(scope, base_env)?;
        if let Some(path) = &self.stdin {
            program.streams.input = Some(path.render(scope)?);
        }
        program.streams.discarded = self.discard.clone();
        Ok(program)
    }

    pub fn inherits(&self, variable: &str) -> bool {
        self.inherit_env
            .iter()
            .any(|pattern| pattern.matches(variable))
    }

    /// The ways in which a run from launch to exit may end.
    pub fn successful_exits(&self) -> Vec<ProcessExit> {
        let codes = self.exit_codes.as_deref().unwrap_or(&[0]);
        codes
            .iter()
            .map(|code| ProcessExit::Code((*code).into()))
            .collect()
    }

    /// Whether lines of `stream` are thrown away. `None` stands for both streams.
    pub fn discards(&self, stream: Option<Stream>) -> bool {
        match stream {
            Some(stream) => self.discard.contains(&stream),
            None => !self.discard.is_empty(),
        }
    }
}

/// How a launched program is stopped at the end of a run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stop {
    /// The signal that asks the program to exit. It is sent to the launched process first, and then
    /// to any of its descendants that are still running.
    #[schemars(extend("default" = "TERM"))]
    pub signal: Signal,
    /// How long the processes have to exit after the signal, before they are killed with SIGKILL.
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

/// A helper program that runs beside the app and is not measured, such as a display server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Service {
    #[serde(flatten)]
    pub launch: Launch,
    /// Environment variables that are passed to later services, to the app and to steps. Templates
    /// can read them as `services.NAME.KEY`. If `ready` is a `log` step, the named groups of its
    /// pattern are available in the same way, and can be used in these values.
    #[serde(default)]
    pub exports: IndexMap<String, Template>,
    /// The service is started only if this condition is true.
    pub when: Option<Condition>,
}

/// An app that is already running: a process with its descendants, or all the processes of a
/// container, a systemd unit or a cgroup. Identify it in one way: by `pid`, `pid_file`, `container`,
/// `unit` or `cgroup`, or by `name` and `cmdline`. Those patterns must match exactly one process,
/// apart from its descendants. It is looked up again for each run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Attach {
    /// The process ID.
    pub pid: Option<Templated<u32>>,
    /// A file that contains the process ID.
    pub pid_file: Option<PathTemplate>,
    #[serde(flatten)]
    pub matcher: ProcessMatcher,
    /// The name or the id of a running container.
    pub container: Option<Template>,
    /// The container's engine, with any arguments that go before its subcommands. By default,
    /// `docker` and then `podman` are asked.
    pub engine: Option<CommandLine>,
    /// The name of a systemd unit.
    pub unit: Option<Template>,
    /// The unit belongs to the user's own service manager, as with `systemctl --user`.
    #[serde(default)]
    pub user: bool,
    /// A cgroup of version 2, as its path in the hierarchy or as its folder.
    pub cgroup: Option<Template>,
}

impl Attach {
    /// Whether it names a container, a unit or a cgroup, and not a process.
    pub fn is_by_cgroup(&self) -> bool {
        self.container.is_some() || self.unit.is_some() || self.cgroup.is_some()
    }
}
