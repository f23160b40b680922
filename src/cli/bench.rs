//! `runner bench`: compares commands without a manifest.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::abort_message::print_abort;
use super::console::print_diagnostic;
use super::exit_status::ExitStatus;
use super::interrupts::catch_interrupts;
use super::key_value::parse_key_value;
use super::output::{InconclusivePolicy, OutputArgs, ReportFormat};
use super::progress::ProgressDisplay;
use crate::engine::{ApplyAbort, Event, Observer};
use crate::workflow::{self, ApplyObserver, BenchCommands, BenchRequest};

#[derive(clap::Args)]
#[command(after_help = "Example: runner bench 'gzip -c data' 'zstd -c data' --gate wall_time=5%")]
pub struct BenchArgs {
    /// The commands, each as one argument. The others are compared with the first
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
    /// Run the commands with `sh -c`, so that they can have pipes, redirections, variables and globs
    #[arg(long)]
    shell: bool,
    /// How many times to measure each command [default: what fits into 3 s, from 5 to 500]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// How many times to run each command before measuring [default: 1]
    #[arg(long, value_name = "COUNT")]
    warmup_runs: Option<u32>,
    /// A file for the commands to read as their standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// The exit codes that are successful, as in 0,1 [default: 0]
    #[arg(long, value_name = "CODES", value_delimiter = ',')]
    exit_codes: Vec<u8>,
    /// Fail if a command is worse than the first by more than this, as in wall_time=5% or
    /// rss.max=10MB. Can be repeated
    #[arg(long, value_name = "METRIC=LIMIT", value_parser = parse_key_value)]
    gate: Vec<(String, String)>,
    /// Write the scenario to this new file, for `runner apply`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Keep the results and their reports in this folder. It must be new or empty
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    inconclusive_policy: InconclusivePolicy,
}

pub fn run(args: BenchArgs) -> Result<ExitStatus> {
    catch_interrupts()?;
    let printer = args.output.printer(ReportFormat::Text)?;
    let observer = BenchObserver {
        progress: ProgressDisplay::new(),
        keeps_results: args.out.is_some(),
    };
    let request = BenchRequest {
        commands: BenchCommands {
            commands: args.commands,
            use_shell: args.shell,
            stdin: args.stdin,
            exit_codes: args.exit_codes,
        },
        rounds: args.runs,
        warmup_runs: args.warmup_runs,
        gates: args.gate,
        scenario_path: args.save.clone(),
        results_dir: args.out,
    };
    // A report reads the samples in the temporary folder, so this has to outlive the printing.
    let bench = workflow::bench(request, &observer)?;
    let result = bench.applied;
    let abort_status = result.abort.as_ref().map(ExitStatus::from);
    let Some(judged) = result.judged else {
        return Ok(abort_status.unwrap_or(ExitStatus::Refused));
    };
    printer.print(&judged)?;
    if let Some(error) = result.report_error {
        return Err(error);
    }
    if let Some(path) = &args.save {
        print_diagnostic(&format!("scenario: {}", path.display()));
    }
    if observer.keeps_results {
        print_diagnostic(&format!(
            "report: {}",
            result.results_dir.join("report.html").display()
        ));
    }
    Ok(abort_status.unwrap_or(args.inconclusive_policy.exit_status(&judged)))
}

/// Shows the bar on a terminal. It prints no line for a run, because there may be hundreds.
struct BenchObserver {
    progress: ProgressDisplay,
    keeps_results: bool,
}

impl Observer for BenchObserver {
    fn on_event(&self, event: Event) {
        let is_shown = match event {
            Event::Notice(_) => true,
            Event::RunEnded { .. } => false,
            _ => self.progress.has_bar(),
        };
        if is_shown {
            self.progress.on_event(event);
        }
    }
}

impl ApplyObserver for BenchObserver {
    fn on_measuring_started(&self) {
        self.progress.show();
    }

    fn on_measuring_ended(&self) {
        self.progress.clear();
    }

    fn on_abort(&self, abort: &ApplyAbort, resumable_dir: Option<&Path>) {
        match abort {
            _ if self.keeps_results => print_abort(abort, "apply", resumable_dir, false),
            ApplyAbort::Interrupted => print_diagnostic("interrupted"),
            _ => print_abort(abort, "apply", None, false),
        }
    }
}
