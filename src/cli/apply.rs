//! `runner apply`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::choices::Choices;
use super::orders::{Orders, Site};
use super::output::{InconclusivePolicy, OutputArgs, Printer, ReportFormat};
use super::progress::Progress;
use super::{ExitStatus, catch_interrupts, print_diagnostic, print_output};
use crate::engine::{ApplyAbort, JobSpec};
use crate::manifest::Manifest;
use crate::platform;
use crate::remote::ssh;
use crate::report::JudgedResults;
use crate::results::ResultsFolder;
use crate::template::secret;

#[derive(clap::Args)]
#[command(
    after_help = "Example: runner apply scenarios/tray.toml --profile release --artifact candidate=dist/app"
)]
pub struct Args {
    /// The TOML file of a scenario or a suite
    #[arg(required_unless_present = "resume")]
    scenario: Option<PathBuf>,
    /// A new or empty folder for the results [default: results/NAME-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on with the results in this folder, as they were begun and where they were begun
    #[arg(long, value_name = "DIR", conflicts_with_all = ["scenario", "out", "Choices", "commit", "unprivileged"])]
    resume: Option<PathBuf>,
    #[command(flatten)]
    choices: Choices,
    /// What names these results in a history [default: the note `commit`, or git's HEAD]
    #[arg(long)]
    commit: Option<String>,
    /// Run a scenario that says it disturbs something
    #[arg(long)]
    allow_disruptive: bool,
    /// Do without the cgroup and the exit records, as a user without privilege must
    #[arg(long)]
    unprivileged: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    leniency: InconclusivePolicy,
    #[command(flatten, next_help_heading = "Other machines")]
    elsewhere: Elsewhere,
}

#[derive(clap::Args)]
struct Elsewhere {
    /// Run on this host, through your ssh client and its config
    #[arg(long, value_name = "HOST", conflicts_with = "slurm")]
    ssh: Option<String>,
    /// Give ssh this config file
    #[arg(long, value_name = "FILE", requires = "ssh")]
    ssh_config: Option<PathBuf>,
    /// Use this runner on that host, and do not send ours
    #[arg(long, value_name = "PATH", requires = "ssh")]
    remote_runner: Option<String>,
    /// Run each scenario and case as a Slurm job, on a node of its own
    #[arg(long)]
    slurm: bool,
    /// One more argument for sbatch, as in --sbatch=--partition=perf. Can be repeated
    #[arg(
        long,
        value_name = "ARGUMENT",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<String>,
}

impl Elsewhere {
    fn site(&self) -> Result<Site> {
        let config = self
            .ssh_config
            .as_ref()
            .map(std::path::absolute)
            .transpose()?;
        let id = format!("{:012x}", fastrand::u64(..1 << 48));
        Ok(match self.ssh.clone() {
            Some(host) => Site::Ssh(ssh::SshBackend {
                host,
                config,
                runner: self.remote_runner.clone(),
                id,
            }),
            None if self.slurm => Site::Slurm(self.sbatch.clone()),
            None => Site::Here,
        })
    }
}

pub fn run(args: Args) -> Result<ExitStatus> {
    catch_interrupts()?;
    let printer = args.output.printer(ReportFormat::Text)?;
    let (out, orders, manifests) = args
        .resume
        .as_ref()
        .map_or_else(|| begin(&args), |out| take_up(out, &args))?;
    manifests
        .iter()
        .flat_map(|manifest| &manifest.scenario.secrets)
        .for_each(|name| secret::register(name));
    let folder = ResultsFolder::at(&out)?;
    let cut = orders.carry_out(&manifests, &folder, &Progress::new());
    let cut = cut.unwrap_or_else(|error| Some(error.into()));
    let code = cut.as_ref().map(|cut| explain(cut, &out));

    let is_ours = orders.written.get();
    let refused = matches!(
        cut,
        Some(ApplyAbort::InvalidManifest(_) | ApplyAbort::Error(_))
    );
    if is_ours && (folder.has_results() || folder.read_suite()?.is_some()) {
        let outcome = conclude(&out, &printer)?;
        return Ok(code.unwrap_or(args.leniency.exit_status(outcome)));
    }
    // Nothing was measured, so the folder is left as it was found.
    if args.resume.is_none() && is_ours && refused && !matches!(orders.site, Site::Slurm(_)) {
        Orders::withdraw(&folder);
    }
    if args.resume.is_none() && (is_ours || args.out.is_none()) {
        let _ = std::fs::remove_dir(&out).and_then(|()| {
            args.out
                .as_ref()
                .map_or_else(|| std::fs::remove_dir("results"), |_| Ok(()))
        });
    }
    Ok(code.unwrap_or(ExitStatus::Refused))
}

fn begin(args: &Args) -> Result<(PathBuf, Orders, Vec<Manifest>)> {
    let site = args.elsewhere.site()?;
    let work = args.choices.load(
        &args.scenario.clone().unwrap_or_default(),
        &platform::host_info(),
        site.purpose(),
    )?;
    let manifests = work
        .scenarios()
        .into_iter()
        .map(|(_, manifest)| manifest)
        .chain([&work.top]);
    if let Some(what) = manifests
        .filter_map(|one| one.scenario.disruptive.as_ref())
        .find(|_| !args.allow_disruptive)
    {
        bail!("this scenario is disruptive: {what}\nPass --allow-disruptive to run it.");
    }
    let assignment = |(member, manifest): (Option<&str>, &Manifest)| {
        Ok(JobSpec {
            member: member.map(Into::into),
            baseline: args.choices.baseline(member, manifest)?,
            unprivileged: args.unprivileged,
            ..JobSpec::new(manifest, args.commit.clone())?
        })
    };
    let assignments = work
        .scenarios()
        .into_iter()
        .map(assignment)
        .collect::<Result<_>>()?;
    let suite = work
        .top
        .scenario
        .suite
        .as_ref()
        .map(|_| work.top.resolved())
        .transpose()?;
    let out = args.out.clone().map_or_else(
        || ResultsFolder::create_default(&work.top.scenario.name),
        Ok,
    )?;
    ResultsFolder::at(&out)?.ensure_unused()?;
    Ok((
        out,
        Orders::new(suite, assignments, site),
        work.into_scenarios(),
    ))
}

fn take_up(out: &Path, args: &Args) -> Result<(PathBuf, Orders, Vec<Manifest>)> {
    let orders = Orders::read(&ResultsFolder::at(out)?)?;
    match (args.elsewhere.site()?, &orders.site) {
        (Site::Here, _) | (Site::Slurm(_), Site::Slurm(_)) => {}
        (Site::Ssh(asked), Site::Ssh(begun)) if asked.host == begun.host => {}
        _ => bail!("these results were begun somewhere else, and can only go on there"),
    }
    let manifests = orders
        .assignments
        .iter()
        .map(|assignment| assignment.manifest(orders.site.purpose()));
    let manifests = manifests.collect::<Result<_>>()?;
    Ok((out.into(), orders, manifests))
}

fn explain(cut: &ApplyAbort, out: &Path) -> ExitStatus {
    let out_shown = out.to_string_lossy();
    let resume = format!(
        "\nTo go on: runner apply --resume {}",
        shlex::try_quote(&out_shown).unwrap_or_default()
    );
    let resume = if ResultsFolder::at(out).is_ok_and(|folder| Orders::read(&folder).is_ok()) {
        &resume
    } else {
        ""
    };
    let (text, code) = match cut {
        ApplyAbort::InvalidManifest(text) => (text.clone(), ExitStatus::Refused),
        ApplyAbort::Error(text) => (format!("error: {text}"), ExitStatus::Refused),
        ApplyAbort::Deferred(why) => (format!("{why}{resume}"), ExitStatus::Deferred),
        ApplyAbort::Interrupted => (
            format!("interrupted; the finished runs are stored{resume}"),
            ExitStatus::Interrupted,
        ),
        ApplyAbort::TeardownFailed(why) => (
            format!(
                "error: {why}\nNo further run was started. Check that production is restored.{resume}"
            ),
            ExitStatus::Fail,
        ),
    };
    print_diagnostic(&text);
    code
}

/// Judges what is stored, and writes and prints the reports.
fn conclude(out: &Path, printer: &Printer) -> Result<crate::analysis::Outcome> {
    let folder = ResultsFolder::at(out)?;
    let findings = JudgedResults::read(&folder)?;
    let files = [
        ("summary.json", ReportFormat::Json),
        ("report.md", ReportFormat::Md),
        ("report.html", ReportFormat::Html),
    ];
    let stored = files.into_iter().try_for_each(|(name, format)| {
        folder.write(name, &Printer::Ours(format).render(&findings)?)
    });
    print_output(&printer.render(&findings)?)?;
    stored?;
    print_diagnostic(&format!(
        "report: {}, and report.md beside it",
        out.join("report.html").display()
    ));
    Ok(findings.outcome())
}
