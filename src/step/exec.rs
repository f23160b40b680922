//! The `exec` step, and the running of any command that is not measured.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Attempt, Environment, LogCursor, StepContext, StepFailure, StepKind, StepMode};
use crate::platform::ProcessExit;
use crate::process::wait::lock;
use crate::process::{CapturedOutput, ProcessTree, Program, Stream};
use crate::template::{CommandLine, PathTemplate, Scope, Template, secret};
use crate::units::Span;

const MOST_OUTPUT: usize = 1 << 20;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Invocation {
    /// The program and its arguments.
    pub command: CommandLine,
    /// Environment variables to add.
    #[serde(default)]
    env: IndexMap<String, Template>,
    /// The working directory. It is the scenario's folder unless given.
    cwd: Option<PathTemplate>,
}

impl Invocation {
    pub fn render(&self, scope: &Scope, base: &Environment) -> Result<Program, String> {
        let mut env = base.clone();
        for (name, value) in &self.env {
            env.insert(name.into(), value.render(scope)?.into());
        }
        let mut command = self.command.render(scope)?;
        if command[0].contains('/') {
            let path = crate::template::resolve_path(scope.dir(), &command[0]);
            command[0] = crate::platform::bundle::executable_path(&path)?
                .to_string_lossy()
                .into_owned();
        }
        let cwd = self
            .cwd
            .as_ref()
            .map_or_else(|| Ok(scope.dir().into()), |cwd| cwd.render(scope))?;
        Ok(Program {
            command,
            env: env.into_iter().collect(),
            cwd,
            pinning: None,
        })
    }

    /// Runs it to its end under a keeper, so that a timeout or our own death ends all that it started.
    fn run(&self, attempt: &mut Attempt, output: CapturedOutput) -> Result<(), StepFailure> {
        let program = self.render(attempt.scope(), &attempt.stage.env)?;
        let tree = ProcessTree::start_keeper(output, false, None)
            .map_err(|error| format!("cannot start a keeper: {error}"))?;
        attempt.began = Some(tree.launch(&program)?.at);
        let life = attempt
            .wait(|| Some(tree.status()).filter(|life| life.exit.is_some() || life.keeper_lost))?;
        let (exit, at) = life.exit.ok_or_else(|| "its keeper died".to_owned())?;
        attempt.ended = Some(at);
        tree.take_reaped(true);
        let output = tree.output.clone();
        if tree.status().empty {
            drop(tree);
        } else {
            output.read_pending();
            let mut leftovers = lock(&attempt.stage.background_trees);
            leftovers.retain(|tree| !tree.status().empty);
            leftovers.push(tree);
        }
        if exit.success() {
            Ok(())
        } else {
            Err(output.with_last_lines(&format!("it {exit}")).into())
        }
    }

    /// What it prints on `stream`, up to a megabyte.
    pub fn output(
        &self,
        stage: &StepContext,
        stream: Stream,
        timeout: Span,
    ) -> Result<String, String> {
        let (output, text) = (
            CapturedOutput::default(),
            Arc::new(Mutex::new(String::new())),
        );
        let printed = text.clone();
        output.subscribe(move |line| {
            let mut printed = lock(&printed);
            if line.stream == stream && printed.len() <= MOST_OUTPUT {
                printed.extend([line.text, "\n"]);
            }
        });
        match self.run(
            &mut Attempt::new(
                stage,
                &mut LogCursor::default(),
                StepMode::Once,
                Some(timeout),
            ),
            output,
        ) {
            Ok(()) if lock(&text).len() > MOST_OUTPUT => {
                Err("the command printed more than 1 MiB".into())
            }
            Ok(()) => Ok(lock(&text).trim().into()),
            Err(StepFailure::Failed(why) | StepFailure::TimedOut(why)) => {
                Err(format!("the command failed: {why}"))
            }
            Err(StepFailure::Cancelled) => Err("the run ended".into()),
        }
    }

    /// Runs it in a process group of its own, writing to a file, so that what it starts outlives us.
    fn run_detached(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        let program = self.render(attempt.scope(), &attempt.stage.env)?;
        let log = &attempt.stage.log_path;
        let trouble = |error| format!("cannot start `{}`: {error}", program.name());
        let command = duct::cmd(program.name(), &program.command[1..])
            .full_env(program.env.clone())
            .dir(&program.cwd);
        let command = command
            .stdin_null()
            .stderr_to_stdout()
            .unchecked()
            .before_spawn(|command| {
                command.process_group(0);
                Ok(())
            });
        // Production is restored even when there is no room for a log of it. What outlives us cannot be
        // sieved, so where there are secrets its output is not kept.
        let command = match File::options().create(true).append(true).open(log) {
            Ok(log) if !secret::any_registered() => command.stdout_file(log),
            _ => command.stdout_null(),
        };
        let running = command.start().map_err(trouble)?;
        loop {
            if let Some(done) = running.try_wait().map_err(trouble)? {
                let exit = ProcessExit::from(done.status);
                let place = if secret::any_registered() {
                    "not kept, as it may hold a secret".into()
                } else {
                    format!("in {}", log.display())
                };
                let failure = format!("it {exit}; its output is {place}");
                return if exit.success() {
                    Ok(())
                } else {
                    Err(failure.into())
                };
            }
            attempt.pause(Duration::from_millis(2)).inspect_err(|_| {
                // The leader is not reaped yet, so the group is still ours.
                let groups = running
                    .pids()
                    .into_iter()
                    .filter_map(|pid| rustix::process::Pid::from_raw(pid as i32));
                groups.for_each(|group| {
                    _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL)
                });
                let _ = running.wait();
            })?;
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Exec {
    #[serde(flatten)]
    invocation: Invocation,
}

impl StepKind for Exec {
    fn describe(&self) -> String {
        format!("exec `{}`", self.invocation.command.program_source())
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        if attempt.stage.detach {
            return self.invocation.run_detached(attempt);
        }
        let log = &attempt.stage.log_path;
        self.invocation.run(
            attempt,
            CapturedOutput::with_log_files([log.clone(), log.clone()]),
        )
    }
}
