//! Ends `validate`, `plan` and `diff` with a refusal if a template gets past the other limits.
//!
//! The template engine's fuel does not cover all of its work. It takes for ever to print a list that
//! holds another list twice, 60 levels deep, and it overflows the stack on a namespace that holds
//! itself. Neither can be interrupted. But these commands start nothing and write nothing, so the
//! process can simply exit.

use std::time::Duration;

use anyhow::Result;

use super::console::print_diagnostic;
use super::exit_status::ExitStatus;
use crate::platform::{self, signal_handlers};
use crate::template::current_engine_call;

/// A template is slow if it takes longer than this. One that only uses up its fuel does not.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// This is CPU time, so a busy machine does not reach it any sooner.
const MAX_TIME_IN_SLOW_TEMPLATES: Duration = Duration::from_millis(500);
/// This is for many templates that are each almost slow. It is several times what the whole budget
/// of evaluation steps takes.
const MAX_TIME_IN_TEMPLATES: Duration = Duration::from_secs(10);

const STACK_OVERFLOW_MESSAGE: &str = "error: the manifest exceeds the limit of the stack; a template builds a value that is nested \
    too deeply, or that contains itself\n";

/// Guards the rest of this process's life.
pub fn refuse_runaway_templates() -> Result<()> {
    signal_handlers::exit_on_stack_overflow(STACK_OVERFLOW_MESSAGE, ExitStatus::Refused as i32)?;
    std::thread::Builder::new().spawn(exit_when_templates_are_stuck)?;
    Ok(())
}

fn exit_when_templates_are_stuck() {
    let limit = wait_until_limit_is_exceeded();
    print_diagnostic(&format!(
        "error: the manifest's templates exceed the limit of {limit:?} of CPU time in total"
    ));
    std::process::exit(ExitStatus::Refused as i32);
}

/// Samples the time that is spent in the engine, and returns the limit that it has exceeded.
fn wait_until_limit_is_exceeded() -> Duration {
    let mut time_in_templates = Duration::ZERO;
    let mut time_in_slow_templates = Duration::ZERO;
    loop {
        let call_before = current_engine_call();
        let cpu_time_before = platform::own_cpu_time();
        std::thread::sleep(POLL_INTERVAL);
        let cpu_time = platform::own_cpu_time().saturating_sub(cpu_time_before);
        if call_before.is_none() {
            continue;
        }
        time_in_templates += cpu_time;
        if current_engine_call() == call_before {
            time_in_slow_templates += cpu_time;
        }
        if time_in_slow_templates > MAX_TIME_IN_SLOW_TEMPLATES {
            return MAX_TIME_IN_SLOW_TEMPLATES;
        }
        if time_in_templates > MAX_TIME_IN_TEMPLATES {
            return MAX_TIME_IN_TEMPLATES;
        }
    }
}
