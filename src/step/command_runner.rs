//! Running the commands that are not measured: those of `exec` steps and `command` collectors.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::attempt::{Attempt, StepMode};
use super::context::StepContext;
use super::error::{FailureCause, StepError};
use super::invocation::Invocation;
use super::log_matches::LogCursor;
use crate::platform::{Pid, ProcessExit, process_control};
use crate::process::wait::lock;
use crate::process::{CapturedOutput, LastLines, ProcessTree, Program, Stream};
use crate::template::secret;
use crate::units::Span;

const MAX_CAPTURED_BYTES: usize = 1 << 20;
/// A detached command has no keeper to announce its exit, so it is polled at this interval.
const DETACHED_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Why a command did not run to a successful exit.
#[derive(Debug, thiserror::Error)]
enum CommandError {
    #[error("cannot start a keeper process: {0}")]
    KeeperNotStarted(io::Error),
    #[error("its keeper process died")]
    KeeperDied,
    #[error("it {exit}{last_lines}")]
    Failed {
        exit: ProcessExit,
        last_lines: LastLines,
    },
    #[error("cannot start `{program}`: {error}")]
    DetachedNotStarted { program: String, error: io::Error },
    #[error("it {exit}; its output is in {}", .log_path.display())]
    DetachedFailed {
        exit: ProcessExit,
        log_path: PathBuf,
    },
    #[error("it {0}; its output was discarded, because it may contain a secret")]
    DetachedFailedWithoutLog(ProcessExit),
}

/// Why [`capture_command_output`] has no output to return.
#[derive(Debug, thiserror::Error)]
pub enum CommandOutputError {
    #[error("the command printed more than 1 MiB")]
    TooLong,
    #[error("the command failed: {0}")]
    Failed(FailureCause),
    #[error("the command failed: {0}")]
    TimedOut(FailureCause),
    #[error("the run ended before the command finished")]
    Cancelled,
}

impl From<StepError> for CommandOutputError {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Failed(cause) => Self::Failed(cause),
            StepError::TimedOut(timeout) => Self::TimedOut(Arc::new(timeout)),
            StepError::Cancelled => Self::Cancelled,
        }
    }
}

/// Runs a command until it exits, sending what it prints to `output`.
///
/// It runs under a keeper process, which kills everything that the command started if the step
/// times out or the runner dies.
pub fn run_under_keeper(
    invocation: &Invocation,
    attempt: &mut Attempt,
    output: CapturedOutput,
) -> Result<(), StepError> {
    let program = invocation.to_program(attempt.scope(), &attempt.context.env)?;
    let tree =
        ProcessTree::start_keeper(output, false, None).map_err(CommandError::KeeperNotStarted)?;
    let launched = tree.launch(&program)?;
    attempt.work_started = Some(launched.at);

    let status = attempt.wait_for(|| {
        let status = tree.status();
        (status.exit.is_some() || status.keeper_lost).then_some(status)
    })?;
    let (exit, exited_at) = status.exit.ok_or(CommandError::KeeperDied)?;
    attempt.work_ended = Some(exited_at);

    let output = tree.output.clone();
    keep_if_still_running(tree, attempt.context);
    if exit.success() {
        return Ok(());
    }
    let last_lines = output.last_lines();
    Err(CommandError::Failed { exit, last_lines }.into())
}

/// Hands `tree` over to the run if its command left processes in the background, so that they live
/// until the run ends. Otherwise the tree is dropped, which stops its keeper.
fn keep_if_still_running(tree: ProcessTree, context: &StepContext) {
    // This waits for the keeper to report all exits so far, which makes the status current.
    tree.take_reaped(true);
    if tree.status().empty {
        return;
    }
    tree.output.read_pending();
    let mut background_trees = lock(&context.background_trees);
    background_trees.retain(|tree| !tree.status().empty);
    background_trees.push(tree);
}

/// Runs a command and returns what it printed on `stream`, without surrounding whitespace.
pub fn capture_command_output(
    invocation: &Invocation,
    context: &StepContext,
    stream: Stream,
    timeout: Span,
) -> Result<String, CommandOutputError> {
    let output = CapturedOutput::default();
    let captured = Arc::new(Mutex::new(String::new()));
    let buffer = captured.clone();
    output.subscribe(move |line| {
        let mut buffer = lock(&buffer);
        if line.stream == stream && buffer.len() <= MAX_CAPTURED_BYTES {
            buffer.push_str(line.text);
            buffer.push('\n');
        }
    });

    let mut unused_cursor = LogCursor::default();
    let mut attempt = Attempt::new(context, &mut unused_cursor, StepMode::Once, Some(timeout));
    run_under_keeper(invocation, &mut attempt, output)?;

    let text = lock(&captured);
    if text.len() > MAX_CAPTURED_BYTES {
        return Err(CommandOutputError::TooLong);
    }
    Ok(text.trim().into())
}

/// Runs a command until it exits, without a keeper, so that the processes it starts can outlive the
/// runner. They are killed only if the step times out or is cancelled.
pub fn run_detached(invocation: &Invocation, attempt: &Attempt) -> Result<(), StepError> {
    let program = invocation.to_program(attempt.scope(), &attempt.context.env)?;
    let log_path = &attempt.context.log_path;
    let not_started = |error| CommandError::DetachedNotStarted {
        program: program.name().to_owned(),
        error,
    };
    let child = spawn_detached(&program, log_path).map_err(not_started)?;

    let exit = loop {
        if let Some(output) = child.try_wait().map_err(not_started)? {
            break ProcessExit::from(output.status);
        }
        if let Err(error) = attempt.sleep(DETACHED_POLL_INTERVAL) {
            kill_detached(&child);
            return Err(error);
        }
    };
    if exit.success() {
        return Ok(());
    }
    if secret::any_registered() {
        return Err(CommandError::DetachedFailedWithoutLog(exit).into());
    }
    let log_path = log_path.clone();
    Err(CommandError::DetachedFailed { exit, log_path }.into())
}

/// Starts `program` in its own process group. It writes straight to `log_path`, because a pipe
/// would break when the runner exits.
fn spawn_detached(program: &Program, log_path: &Path) -> io::Result<duct::Handle> {
    let arguments = program.command.iter().skip(1);
    let command = duct::cmd(program.name(), arguments)
        .full_env(program.env.clone())
        .dir(&program.cwd)
        .stdin_null()
        .stderr_to_stdout()
        .unchecked()
        .before_spawn(|command| {
            process_control::use_own_process_group(command);
            Ok(())
        });
    // Teardown must restore production even if the log cannot be opened, as on a full disk. The
    // output is also discarded if there are secrets, since it bypasses the runner's redaction.
    let command = match File::options().create(true).append(true).open(log_path) {
        Ok(log) if !secret::any_registered() => command.stdout_file(log),
        _ => command.stdout_null(),
    };
    command.start()
}

/// Kills the process group of a command that is still running, and reaps the command.
fn kill_detached(child: &duct::Handle) {
    // The group's leader has not been reaped yet, so its id cannot have been reused.
    for leader in child.pids() {
        process_control::kill_process_group(leader as Pid);
    }
    let _ = child.wait();
}
