//! `runner apply`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::choices::{Choices, Work};
use super::output::{Format, Leniency, Output, Printer};
use super::progress::Progress;
use super::{Code, catch_interrupts, complain, print, tell};
use crate::engine::{self, Cut, Event, Interrupted, Job, Observer};
use crate::manifest::Purpose;
use crate::platform;
use crate::report::Findings;
use crate::results::Folder;

#[derive(clap::Args)]
#[command(
    after_help = "Example: runner apply scenarios/tray.toml --profile release --artifact candidate=dist/app"
)]
pub struct Args {
    /// The TOML file of a scenario or a suite
    scenario: PathBuf,
    /// A new or empty folder for the results [default: results/NAME-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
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
    output: Output,
    #[command(flatten)]
    leniency: Leniency,
}

pub fn run(args: Args) -> Result<Code> {
    catch_interrupts()?;
    let printer = args.output.printer(Format::Text)?;
    let work = args.choices.load(&args.scenario, &platform::host(), Purpose::Run)?;
    let manifests = work.scenarios().into_iter().map(|(_, manifest)| manifest).chain([&work.top]);
    if let Some(what) =
        manifests.filter_map(|one| one.scenario.disruptive.as_ref()).find(|_| !args.allow_disruptive)
    {
        bail!("this scenario is disruptive: {what}\nPass --allow-disruptive to run it.");
    }
    let out = args.out.clone().unwrap_or_else(|| Folder::default_path(&work.top.scenario.name));
    let cut = measure(&args, &work, &Folder::at(&out)?)?;
    conclude(&out, cut, &printer, &args.leniency)
}

/// An error means that nothing was run.
fn measure(args: &Args, work: &Work, top: &Folder) -> Result<Option<Cut>> {
    let (scenarios, progress) = (work.scenarios(), Progress::new());
    let pasts = scenarios
        .iter()
        .map(|(name, manifest)| args.choices.past(*name, manifest))
        .collect::<Result<Vec<_>>>()?;
    if work.top.scenario.suite.is_some() {
        // The last scenario must not turn out to lack something hours from now.
        scenarios.iter().try_for_each(|(_, manifest)| engine::admit(manifest))?;
        top.begin_suite(&work.top.resolved()?)?;
    }
    for ((name, manifest), past) in scenarios.into_iter().zip(pasts) {
        name.inspect(|name| progress.see(Event::Notice(&format!("== {name}"))));
        let cut = engine::apply(&Job {
            manifest,
            folder: &name.map_or(top.clone(), |name| top.member(name)),
            host: platform::host(),
            commit: args.commit.clone(),
            past,
            capabilities: platform::capabilities(args.unprivileged),
            observer: &progress,
        });
        match cut {
            Ok(None) => {}
            Err(error) if name.is_some() && error.is::<Interrupted>() => return Ok(Some(Cut::Interrupted)),
            Err(error) if name.is_some() => return Ok(Some(Cut::Broke(error))),
            cut => return cut,
        }
    }
    Ok(None)
}

/// Judges what is stored, and writes and prints the reports.
fn conclude(out: &Path, cut: Option<Cut>, printer: &Printer, leniency: &Leniency) -> Result<Code> {
    match &cut {
        Some(Cut::Broke(error)) => complain(error),
        Some(Cut::TeardownFailed(why)) => {
            tell(&format!("error: {why}\nNo further run was started. Check that production is restored."))
        }
        Some(Cut::Interrupted) => tell("interrupted; the finished runs are stored"),
        None => {}
    }
    let folder = Folder::at(out)?;
    let findings = Findings::read(&folder)?;
    let files = [("summary.json", Format::Json), ("report.md", Format::Md), ("report.html", Format::Html)];
    let stored = files
        .into_iter()
        .try_for_each(|(name, format)| folder.write(name, &Printer::Ours(format).render(&findings)?));
    print(&printer.render(&findings)?)?;
    stored?;
    tell(&format!("report: {}, and report.md beside it", out.join("report.html").display()));
    Ok(match cut {
        None => leniency.code(findings.outcome()),
        Some(Cut::Interrupted) => Code::Interrupted,
        Some(Cut::TeardownFailed(_)) => Code::Fail,
        Some(Cut::Broke(_)) => Code::Refused,
    })
}
