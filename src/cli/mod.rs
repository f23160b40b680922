//! The command line: a file for each command. Only this module prints or picks an exit code.

mod apply;
mod choices;
mod compare;
mod diff;
mod doctor;
mod history;
mod init;
mod make_sample;
mod orders;
mod output;
mod plan;
mod progress;
mod report;
mod schema;
mod shipped;
mod validate;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::engine::{ApplyAbort, watchdog};
use crate::process::{keeper, wait};
use crate::remote::{agent, slurm};
use crate::report::strip_control_characters;
use crate::sample_app;
use crate::template::secret;

/// Says whether a new build costs more than the last.
#[derive(Parser)]
#[command(name = "runner", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 pass, or no gates; 1 a gate or a run failed; \
    2 bad manifest, usage or missing requirement; 3 inconclusive; 75 host busy, or connection or job lost; 130 interrupted.";

#[derive(Subcommand)]
enum Command {
    /// Start a scenario, from a shipped one or around your own command
    Init(init::Args),
    /// Validate a scenario, run it, judge the results and write the report
    Apply(apply::Args),
    /// Check scenarios, with every profile. Nothing is run
    Validate(validate::Args),
    /// Show the runs, commands, metrics and duration. Nothing is run
    Plan(plan::Args),
    /// Explain what changed between two scenarios. Nothing is run
    Diff(diff::Args),
    /// Render stored results again, to stdout
    Report(report::Args),
    /// Judge two results folders, or two files from other tools
    Compare(compare::Args),
    /// Keep results over time, find change points, and render the lever ledger
    #[command(
        subcommand,
        after_help = "Example: runner history add perf/history results/*"
    )]
    History(history::Command),
    /// Show what this host can measure, and test how well
    Doctor(doctor::Args),
    /// Print a JSON Schema
    Schema(schema::Args),
    /// Print a script that makes a shell complete these commands
    #[command(
        after_help = "Example: runner completions bash > ~/.local/share/bash-completion/completions/runner"
    )]
    Completions { shell: clap_complete::Shell },
    /// Write 30 s of speech-like audio, as a 16 kHz mono 16-bit WAV file
    MakeSample(make_sample::Args),
    /// Run the built-in sample app, a small tray-like program whose costs are set by flags
    #[command(after_help = "Example: runner sample-app --workers 3 --poll 100ms")]
    SampleApp(Box<sample_app::Options>),
}

#[derive(Clone, Copy)]
enum ExitStatus {
    Pass = 0,
    Fail = 1,
    Refused = 2,
    Inconclusive = 3,
    Deferred = 75,
    Interrupted = 130,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let done = |()| ExitStatus::Pass;
    // The helpers are started for every run and step, and have no arguments to parse.
    let result = match std::env::args_os().nth(1) {
        Some(word) if word == keeper::SUBCOMMAND => keeper::serve().map(done).map_err(Into::into),
        Some(word) if word == watchdog::SUBCOMMAND => watchdog::serve().map(done),
        Some(word) if word == agent::SUBCOMMAND => agent::serve(catch_interrupts).map(done),
        Some(word) if word == slurm::SUBCOMMAND => {
            let folder = std::env::args_os().nth(2).unwrap_or_default();
            catch_interrupts()
                .and_then(|()| slurm::serve(folder.as_ref(), &progress::Progress::new()))
                .map(done)
        }
        _ => match Cli::parse().command {
            Command::Apply(args) => apply::run(args),
            Command::Validate(args) => validate::run(args),
            Command::Init(args) => init::run(args),
            Command::Plan(args) => plan::run(args),
            Command::Diff(args) => diff::run(args),
            Command::Completions { shell } => completions(shell),
            Command::Report(args) => report::run(args),
            Command::Compare(args) => compare::run(args),
            Command::History(command) => history::run(command),
            Command::Doctor(args) => doctor::run(args),
            Command::Schema(args) => schema::run(args),
            Command::MakeSample(args) => make_sample::run(args),
            Command::SampleApp(options) => sample_app::run(*options).map(done).map_err(Into::into),
        },
    };
    let code = result.unwrap_or_else(|error| {
        let (text, code) = match ApplyAbort::from(error) {
            ApplyAbort::InvalidManifest(text) => (text, ExitStatus::Refused),
            ApplyAbort::Error(text) => (format!("error: {text}"), ExitStatus::Refused),
            _ => ("interrupted".into(), ExitStatus::Interrupted),
        };
        print_diagnostic(&text);
        code
    });
    ExitCode::from(code as u8)
}

fn completions(shell: clap_complete::Shell) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "runner", &mut script);
    print_output(&String::from_utf8(script)?).map(|()| ExitStatus::Pass)
}

fn parse_key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.trim().into(), value.into()))
        .ok_or("there is no `=` in it")
}

/// Results go to stdout. A reader that has had enough, such as `head`, is no error.
fn print_output(text: &str) -> Result<()> {
    match io::stdout()
        .write_all(secret::redact(text).as_bytes())
        .and_then(|()| io::stdout().flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Progress and diagnostics go to stderr. A closed terminal must not stop a run from being cleaned up.
fn print_diagnostic(line: &str) {
    let _ =
        io::stderr().write_all((strip_control_characters(&secret::redact(line)) + "\n").as_bytes());
}

/// From here on Ctrl-C and its like ask the engine to stop, instead of ending the process.
fn catch_interrupts() -> Result<()> {
    let wanted = [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .filter(|signal| *signal != SIGHUP || !crate::platform::ignores_hangup());
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| wait::interrupt()))?;
    Ok(())
}
