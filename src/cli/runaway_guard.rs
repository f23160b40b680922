//! Ends the process with a refusal if a template gets past the other limits.
//!
//! The template engine's fuel does not cover all of its work. It takes for ever to print a list that
//! holds another list twice, 60 levels deep, and it overflows the stack on a namespace that holds
//! itself. Neither can be interrupted. But `validate`, `plan` and `diff` start nothing and write
//! nothing, and a report is printed after everything else, so the process can simply exit.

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

const REPORT_STACK_OVERFLOW_MESSAGE: &str = "error: the report's template builds a value that is nested too deeply, or that contains itself\n";

/// Guards the templates of manifests, for the rest of this process's life.
pub fn refuse_runaway_templates() -> Result<()> {
    start_guard(
        "the manifest's",
        STACK_OVERFLOW_MESSAGE,
        MAX_TIME_IN_SLOW_TEMPLATES,
    )
}

/// Guards the rendering of a user's report template. It is one long call, so it is always slow.
pub fn refuse_runaway_report_template() -> Result<()> {
    start_guard(
        "the report's",
        REPORT_STACK_OVERFLOW_MESSAGE,
        MAX_TIME_IN_TEMPLATES,
    )
}

fn start_guard(
    owner: &'static str,
    overflow_message: &'static str,
    max_slow_time: Duration,
) -> Result<()> {
    signal_handlers::exit_on_stack_overflow(overflow_message, ExitStatus::Refused as i32)?;
    std::thread::Builder::new().spawn(move || {
        let limit = wait_until_limit_is_exceeded(max_slow_time);
        print_diagnostic(&format!(
            "error: {owner} templates exceed the limit of {limit:?} of CPU time in total"
        ));
        std::process::exit(ExitStatus::Refused as i32);
    })?;
    Ok(())
}

/// Samples the time that is spent in the engine, and returns the limit that it has exceeded.
fn wait_until_limit_is_exceeded(max_slow_time: Duration) -> Duration {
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
        if time_in_slow_templates > max_slow_time {
            return max_slow_time;
        }
        if time_in_templates > MAX_TIME_IN_TEMPLATES {
            return MAX_TIME_IN_TEMPLATES;
        }
    }
}
