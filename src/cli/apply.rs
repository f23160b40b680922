//! `runner apply`: measures a scenario or a suite, and prints the verdict.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::abort_message::print_abort;
use super::console::print_diagnostic;
use super::exit_status::ExitStatus;
use super::explain::explain_with_progress;
use super::interrupts::catch_interrupts;
use super::output::{InconclusivePolicy, OutputArgs, ReportFormat};
use super::override_args::OverrideArgs;
use super::progress::ProgressDisplay;
use crate::engine::{ApplyAbort, Event, Observer};
use crate::workflow::{
    self, ApplyObserver, ApplyRequest, BackendConfig, ExplainRequest, NewApply, ResumedApply,
    SlurmBackend, SshBackend,
};

#[derive(clap::Args)]
#[command(
    after_help = "Example: runner apply scenarios/tray.toml --profile release --artifact candidate=dist/app"
)]
pub struct ApplyArgs {
    /// The manifest (TOML file) of a scenario or a suite
    #[arg(required_unless_present = "resume")]
    scenario: Option<PathBuf>,
    /// The folder to store the results in. It must be new or empty [default: results/NAME-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Continue the unfinished results in this folder, with the same manifest and on the same host
    #[arg(long, value_name = "DIR", conflicts_with_all = ["scenario", "out", "OverrideArgs", "commit", "unprivileged"])]
    resume: Option<PathBuf>,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// The commit that labels these results in a history [default: the manifest's note `commit`, or
    /// else git's HEAD]
    #[arg(long)]
    commit: Option<String>,
    /// Allow a scenario that is marked `disruptive`, such as one that stops a production server
    #[arg(long)]
    allow_disruptive: bool,
    /// Measure as an unprivileged user would, without a cgroup or taskstats exit records
    #[arg(long)]
    pub(super) unprivileged: bool,
    /// Try the scenario: run each arm and case once, with short windows and without gates
    #[arg(long, conflicts_with_all = ["resume", "explain"])]
    smoke: bool,
    /// If a gate fails, profile the arms as `runner explain` does, and add that to the report
    #[arg(long, conflicts_with_all = ["ssh", "slurm", "baseline"])]
    explain: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    inconclusive_policy: InconclusivePolicy,
    #[command(flatten, next_help_heading = "Other machines")]
    backend: BackendArgs,
}

#[derive(clap::Args)]
struct BackendArgs {
    /// Run on a remote host, using your ssh client and its configuration
    #[arg(long, value_name = "HOST", conflicts_with = "slurm")]
    ssh: Option<String>,
    /// The configuration file for ssh to use
    #[arg(long, value_name = "FILE", requires = "ssh")]
    ssh_config: Option<PathBuf>,
    /// The path of a runner that is installed on the remote host, to use instead of uploading this
    /// one
    #[arg(long, value_name = "PATH", requires = "ssh")]
    remote_runner: Option<String>,
    /// Run each case of each scenario as a Slurm job on an exclusive node
    #[arg(long)]
    slurm: bool,
    /// An extra argument for sbatch, as in --sbatch=--partition=perf. Can be repeated
    #[arg(
        long,
        value_name = "ARGUMENT",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<String>,
}

impl BackendArgs {
    /// The backend that the options name, or `None` if they name none.
    fn into_config(self) -> Result<Option<BackendConfig>> {
        if let Some(host) = self.ssh {
            // The path is stored, and `--resume` may be run from another folder.
            let config_file = self.ssh_config.map(std::path::absolute).transpose()?;
            let ssh = SshBackend::new(host, config_file, self.remote_runner);
            return Ok(Some(BackendConfig::Ssh(ssh)));
        }
        if self.slurm {
            return Ok(Some(BackendConfig::Slurm(SlurmBackend {
                sbatch_arguments: self.sbatch,
            })));
        }
        Ok(None)
    }
}

pub fn run(args: ApplyArgs) -> Result<ExitStatus> {
    catch_interrupts()?;
    // A mistake in the user's template should show before anything is measured.
    let printer = args.output.printer(ReportFormat::Text)?;
    let backend = args.backend.into_config()?;
    let request = match args.resume {
        Some(results_dir) => ApplyRequest::Resume(ResumedApply {
            results_dir,
            expected_backend: backend,
            allow_disruptive: args.allow_disruptive,
        }),
        None => ApplyRequest::New(NewApply {
            selection: args
                .overrides
                .into_selection(args.scenario.unwrap_or_default()),
            results_dir: args.out,
            backend: backend.unwrap_or(BackendConfig::Local),
            commit: args.commit,
            allow_disruptive: args.allow_disruptive,
            unprivileged: args.unprivileged,
            smoke: args.smoke,
        }),
    };

    let observer = ConsoleObserver {
        progress: ProgressDisplay::new(),
        allow_disruptive: args.allow_disruptive,
    };
    let result = workflow::apply(request, &observer)?;
    let abort_status = result.abort.as_ref().map(ExitStatus::from);
    let Some(mut judged) = result.judged else {
        return Ok(abort_status.unwrap_or(ExitStatus::Refused));
    };

    if args.explain && abort_status.is_none() && judged.has_failed_gate() {
        let request = ExplainRequest {
            results_dir: result.results_dir.clone(),
            rounds: None,
            values: Vec::new(),
            allow_disruptive: args.allow_disruptive,
        };
        // Profiles are no evidence, so the outcome stands whether or not they can be made.
        match explain_with_progress(&request) {
            Ok(explained) => judged = explained,
            Err(abort) => print_abort(&abort, "explain", None, false),
        }
    }
    // The verdict is printed even if it could not be stored, as when the disk is full.
    printer.print(&judged)?;
    if let Some(error) = result.report_error {
        return Err(error);
    }
    print_diagnostic(&format!(
        "report: {} (also as report.md in the same folder)",
        result.results_dir.join("report.html").display()
    ));
    Ok(abort_status.unwrap_or(args.inconclusive_policy.exit_status(&judged)))
}

/// Shows an `apply`'s progress on stderr, and says why it stopped early if it does.
struct ConsoleObserver {
    progress: ProgressDisplay,
    /// The flag was given, so `--resume` needs it too.
    allow_disruptive: bool,
}

impl Observer for ConsoleObserver {
    fn on_event(&self, event: Event) {
        self.progress.on_event(event);
    }
}

impl ApplyObserver for ConsoleObserver {
    fn on_measuring_started(&self) {
        self.progress.show();
    }

    fn on_measuring_ended(&self) {
        self.progress.clear();
    }

    fn on_abort(&self, abort: &ApplyAbort, resumable_dir: Option<&Path>) {
        print_abort(abort, "apply", resumable_dir, self.allow_disruptive);
    }
}
