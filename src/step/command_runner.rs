//! Running the commands that are not measured: those of `exec` steps and `command` collectors.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::attempt::{Attempt, StepMode};
use super::context::StepContext;
use super::detached_output::DetachedOutput;
use super::error::{FailureCause, StepError};
use super::invocation::Invocation;
use super::log_matches::LogCursor;
use crate::platform::{Moment, ProcessExit};
use crate::process::detached::DetachedCommand;
use crate::process::wait::lock;
use crate::process::{CapturedOutput, LastLines, ProcessTree, Stream};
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
    #[error("it {exit}; {output}")]
    DetachedFailed {
        exit: ProcessExit,
        output: DetachedOutput,
    },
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
pub fn run_detached(invocation: &Invocation, attempt: &mut Attempt) -> Result<(), StepError> {
    let program = invocation.to_program(attempt.scope(), &attempt.context.env)?;
    let not_started = |error| CommandError::DetachedNotStarted {
        program: program.name().to_owned(),
        error,
    };
    let output = DetachedOutput::choose(&attempt.context.log_path);
    let file = output.open().map_err(not_started)?;
    let mut command =
        DetachedCommand::start(&program, file, attempt.deadline()).map_err(not_started)?;
    attempt.work_started = Some(Moment::now());

    let exit = loop {
        if let Some(exit) = command.try_wait().map_err(not_started)? {
            break exit;
        }
        if let Err(error) = attempt.sleep(DETACHED_POLL_INTERVAL) {
            command.kill();
            return Err(error);
        }
    };
    if exit.success() {
        return Ok(());
    }
    Err(CommandError::DetachedFailed { exit, output }.into())
}
