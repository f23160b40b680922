//! The manifest keys that describe a command to run, and rendering them into a `Program`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::environment::Environment;
use crate::platform::bundle::{self, BundleError};
use crate::process::container::RunCommandError;
use crate::process::{Program, StandardStreams};
use crate::template::secret::{marker_for, to_shell_word};
use crate::template::{
    CommandLine, EnvironmentValues, PathTemplate, Scope, Template, TemplateError,
    environment_variables_in, resolve_path,
};

// Flattened into `launch`, services, the `exec` step and the `command` collector.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Invocation {
    /// The program and its arguments.
    pub command: CommandLine,
    /// Additional environment variables for the program.
    #[serde(default)]
    env: IndexMap<String, Template>,
    /// The working directory. Defaults to the folder that contains the scenario.
    cwd: Option<PathTemplate>,
}

/// Why an [`Invocation`] could not be turned into a program to run.
#[derive(Debug, thiserror::Error)]
pub enum InvocationError {
    #[error(transparent)]
    Template(#[from] TemplateError),
    /// The program is a macOS `.app` bundle whose executable could not be found.
    #[error(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    Container(#[from] RunCommandError),
}

impl Invocation {
    pub fn sets_variable(&self, name: &str) -> bool {
        self.env.contains_key(name)
    }

    /// The command as it would be typed into a shell. If a template cannot be rendered, it is shown
    /// as it is written.
    pub fn to_shell_command(&self, scope: &Scope) -> String {
        let cwd = match &self.cwd {
            Some(cwd) => cwd.render(scope).unwrap_or(cwd.source().into()),
            None => scope.dir().into(),
        };
        let mut words = vec![format!("cd {} &&", to_shell_word(&cwd.to_string_lossy()))];
        for (name, value) in &self.env {
            let shown_value = render_without_environment(value, scope);
            words.push(format!("{name}={}", to_shell_word(&shown_value)));
        }
        let arguments = self.command.render(scope).unwrap_or(self.command.sources());
        words.extend(arguments.iter().map(|argument| to_shell_word(argument)));
        words.join(" ")
    }

    /// Renders the templates. The program's environment is `base_env` plus the `env` key.
    pub fn to_program(
        &self,
        scope: &Scope,
        base_env: &Environment,
    ) -> Result<Program, InvocationError> {
        let mut env = base_env.clone();
        for (name, value) in &self.env {
            env.insert(name.into(), value.render(scope)?.into());
        }

        let mut command = self.command.render(scope)?;
        // As in a shell, a name without a slash is left to be looked up in `PATH`.
        if let Some(executable) = command.first_mut()
            && executable.contains('/')
        {
            let path = resolve_path(scope.dir(), executable);
            let path = bundle::executable_path(&path)?;
            *executable = path.to_string_lossy().into_owned();
        }

        let cwd = match &self.cwd {
            Some(cwd) => cwd.render(scope)?,
            None => scope.dir().into(),
        };
        Ok(Program {
            command,
            env: env.into_iter().collect(),
            cwd,
            pinning: None,
            streams: StandardStreams::default(),
        })
    }
}

/// Renders `template` with a marker for each environment variable, because what a manifest passes
/// on from the environment may be private even if it is not listed in `secrets`.
fn render_without_environment(template: &Template, scope: &Scope) -> String {
    let mut markers = EnvironmentValues::new();
    for name in environment_variables_in(template.source()) {
        markers.insert(name.clone(), Some(marker_for(&name)));
    }
    let rendered = template.render(&scope.clone().with_env_overrides(markers));
    rendered.unwrap_or(template.source().into())
}
