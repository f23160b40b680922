//! `runner apply`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::progress::Progress;
use super::report::{Findings, Format};
use super::{Code, catch_interrupts, complain, print, tell};
use crate::engine::{self, Cut, Job};
use crate::manifest::{Manifest, Overrides, Purpose};
use crate::platform;
use crate::results::Folder;

#[derive(clap::Args)]
#[command(
    after_help = "Example: runner apply scenarios/tray.toml --profile release --artifact candidate=dist/app"
)]
pub struct Args {
    /// The scenario's TOML file
    scenario: PathBuf,
    /// A new or empty folder for the results [default: results/NAME-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Lay this profile of the scenario over it
    #[arg(long)]
    profile: Option<String>,
    /// Change one value, as in protocol.steady=10s. Can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = pair)]
    sets: Vec<(String, String)>,
    /// Give an arm another file, folder or program. Can be repeated
    #[arg(long = "artifact", value_name = "NAME=PATH", value_parser = pair)]
    artifacts: Vec<(String, String)>,
    /// Run a scenario that says it disturbs something
    #[arg(long)]
    allow_disruptive: bool,
    /// What to print when the runs are done
    #[arg(long, default_value = "text")]
    format: Format,
    /// Do without the cgroup and the exit records, as a user without privilege must
    #[arg(long)]
    unprivileged: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.trim().into(), value.into())).ok_or("there is no `=` in it")
}

pub fn run(args: Args) -> Result<Code> {
    catch_interrupts()?;
    let host = platform::host();
    let overrides = Overrides { profile: args.profile.clone(), sets: args.sets, artifacts: args.artifacts };
    let manifest = Manifest::load(&args.scenario, &overrides, &host, Purpose::Run)?;
    if let Some(what) = manifest.scenario.disruptive.as_ref().filter(|_| !args.allow_disruptive) {
        bail!("this scenario is disruptive: {what}\nPass --allow-disruptive to run it.");
    }
    let out = args.out.unwrap_or_else(|| Folder::default_path(&manifest.scenario.name));
    let (folder, progress) = (Folder::at(&out)?, Progress::new());
    let capabilities = platform::capabilities(args.unprivileged);
    let cut = engine::apply(&Job {
        manifest: &manifest,
        folder: &folder,
        host,
        profile: args.profile,
        capabilities,
        observer: &progress,
    });
    drop(progress);
    let cut = cut?;
    match &cut {
        Some(Cut::Broke(error)) => complain(error),
        Some(Cut::TeardownFailed(why)) => {
            tell(&format!("error: {why}\nNo further run was started. Check that production is restored."))
        }
        Some(Cut::Interrupted) => tell("interrupted; the finished runs are stored"),
        None => {}
    }

    let findings = Findings::read(&folder)?;
    let stored = [("summary.json", Format::Json), ("report.md", Format::Md)];
    let stored =
        stored.into_iter().try_for_each(|(name, format)| folder.write(name, &findings.render(format)?));
    print(&findings.render(args.format)?)?;
    stored?;
    tell(&format!("report: {}", out.join("report.md").display()));
    Ok(match cut {
        None => findings.summary.outcome.into(),
        Some(Cut::Interrupted) => Code::Interrupted,
        Some(Cut::TeardownFailed(_)) => Code::Fail,
        Some(Cut::Broke(_)) => Code::Refused,
    })
}
