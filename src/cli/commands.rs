//! The program's entry point: the list of commands, the dispatch to them, and the printing of an
//! error that ends one.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::console::{print_diagnostic, print_output};
use super::exit_status::ExitStatus;
use super::interrupts::catch_interrupts;
use super::progress::ProgressDisplay;
use super::runaway_guard::refuse_runaway_templates;
use super::{
    apply, bench, bisect, compare, diff, doctor, explain, history, init, make_sample, plan, report,
    schema, validate,
};
use crate::engine::{ApplyAbort, watchdog};
use crate::platform::delegated_scope::restart_in_delegated_scope;
use crate::process::{detached, keeper};
use crate::sample_app;
use crate::workflow::{self, AGENT_SUBCOMMAND, SLURM_JOB_SUBCOMMAND, TrialRefused};

/// Measures whether a new build uses more CPU, memory or time than the last one
#[derive(Parser)]
#[command(name = "runner", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
}

const EXIT_CODES: &str = "\
Exit codes:
  0    Every gate passed, or there are no gates
  1    A gate, a run or the teardown failed
  2    The manifest or the command line is invalid, or a requirement is missing
  3    The outcome is inconclusive
  75   The host is busy, or a connection or a job was lost; try again later
  130  The command was interrupted";

#[derive(Subcommand)]
enum CliCommand {
    /// Compare the time, CPU and memory of commands, without a scenario file
    Bench(bench::BenchArgs),
    /// Create a scenario file, from a shipped scenario or for your own command
    Init(init::InitArgs),
    /// Validate a scenario, run it, judge the results and write the report
    Apply(apply::ApplyArgs),
    /// Run the arms of stored results again under a profiler, and show which functions changed
    Explain(explain::ExplainArgs),
    /// Find the commits that made a gated metric worse
    Bisect(bisect::BisectArgs),
    /// Check scenarios for errors under every profile, without running them
    Validate(validate::ValidateArgs),
    /// Show a scenario's runs, commands, metrics and duration, without running it
    Plan(plan::PlanArgs),
    /// Explain what changed between two versions of a scenario, without running them
    Diff(diff::DiffArgs),
    /// Print a report on stored results, in any format
    Report(report::ReportArgs),
    /// Compare two results folders, or the files of other benchmark tools
    Compare(compare::CompareArgs),
    /// Track results over time, find change points, and keep a ledger of optimisations
    #[command(
        subcommand,
        after_help = "Example: runner history add perf/history results/*"
    )]
    History(history::HistoryCommand),
    /// Show what this host can measure, and test the accuracy of the measurements
    Doctor(doctor::DoctorArgs),
    /// Print the JSON Schema of a file format, or the manifest reference
    Schema(schema::SchemaArgs),
    /// Print a shell completion script
    #[command(
        after_help = "Example: runner completions bash > ~/.local/share/bash-completion/completions/runner"
    )]
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
    /// Write 30 s of speech-like audio, as a 16 kHz mono 16-bit WAV file
    MakeSample(make_sample::MakeSampleArgs),
    /// Run the built-in sample app, a small background program whose resource use is set by flags
    #[command(after_help = "Example: runner sample-app --workers 3 --poll 100ms")]
    SampleApp(Box<sample_app::Options>),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let status = match run() {
        Ok(status) => status,
        Err(error) => report_error(error),
    };
    status.into()
}

fn run() -> Result<ExitStatus> {
    // The runner starts itself again under these hidden subcommands. They bypass clap, because
    // they have no options and a keeper is started for every run and step.
    let first_argument = std::env::args_os().nth(1).unwrap_or_default();
    match first_argument.to_str() {
        Some(keeper::SUBCOMMAND) => keeper::serve()?,
        Some(detached::SUBCOMMAND) => detached::serve()?,
        Some(watchdog::SUBCOMMAND) => watchdog::serve()?,
        Some(AGENT_SUBCOMMAND) => workflow::serve_ssh_agent(catch_interrupts)?,
        Some(SLURM_JOB_SUBCOMMAND) => run_slurm_job()?,
        _ => return parse_and_run_command(),
    }
    Ok(ExitStatus::Pass)
}

fn parse_and_run_command() -> Result<ExitStatus> {
    match Cli::try_parse() {
        Ok(cli) => run_command(cli.command),
        // A usage error quotes an argument, which may be the name of a stranger's file.
        Err(error) if error.use_stderr() => {
            print_diagnostic(error.render().to_string().trim_end());
            Ok(ExitStatus::Refused)
        }
        Err(help_or_version) => help_or_version.exit(),
    }
}

impl CliCommand {
    fn measures_with_cgroups(&self) -> bool {
        match self {
            Self::Apply(args) => !args.unprivileged,
            Self::Doctor(args) => !args.unprivileged,
            Self::Bench(_) | Self::Explain(_) | Self::Bisect(_) => true,
            _ => false,
        }
    }
}

fn run_command(command: CliCommand) -> Result<ExitStatus> {
    if let CliCommand::Validate(_) | CliCommand::Plan(_) | CliCommand::Diff(_) = command {
        refuse_runaway_templates()?;
    }
    if command.measures_with_cgroups() {
        restart_in_delegated_scope();
    }
    match command {
        CliCommand::Bench(args) => bench::run(args),
        CliCommand::Init(args) => init::run(args),
        CliCommand::Apply(args) => apply::run(args),
        CliCommand::Explain(args) => explain::run(args),
        CliCommand::Bisect(args) => bisect::run(args),
        CliCommand::Validate(args) => validate::run(args),
        CliCommand::Plan(args) => plan::run(args),
        CliCommand::Diff(args) => diff::run(args),
        CliCommand::Report(args) => report::run(args),
        CliCommand::Compare(args) => compare::run(args),
        CliCommand::History(command) => history::run(command),
        CliCommand::Doctor(args) => doctor::run(args),
        CliCommand::Schema(args) => schema::run(args),
        CliCommand::Completions { shell } => print_completions(shell),
        CliCommand::MakeSample(args) => make_sample::run(args),
        CliCommand::SampleApp(options) => {
            sample_app::run(*options)?;
            Ok(ExitStatus::Pass)
        }
    }
}

/// Runs on a compute node. The second argument is the job's folder, and the progress goes to the
/// job's log.
fn run_slurm_job() -> Result<()> {
    let job_dir = std::env::args_os().nth(2).unwrap_or_default();
    catch_interrupts()?;
    let progress = ProgressDisplay::new();
    progress.show();
    workflow::run_slurm_job(Path::new(&job_dir), &progress)
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "runner", &mut script);
    print_output(&String::from_utf8(script)?)?;
    Ok(ExitStatus::Pass)
}

/// Prints the error that ended a command, and returns the exit status for it. The errors of a
/// manifest have their own `error:` prefixes, so they are printed as they are.
fn report_error(error: anyhow::Error) -> ExitStatus {
    if let Some(manifest_errors) = error.downcast_ref::<TrialRefused>() {
        print_diagnostic(&manifest_errors.to_string());
        return ExitStatus::Refused;
    }
    let abort = ApplyAbort::from(error);
    match &abort {
        ApplyAbort::InvalidManifest(manifest_errors) => print_diagnostic(manifest_errors),
        ApplyAbort::Error(reason) => print_diagnostic(&format!("error: {reason}")),
        // An error converts to no other kind of abort than these three.
        _ => print_diagnostic("interrupted"),
    }
    ExitStatus::from(&abort)
}
