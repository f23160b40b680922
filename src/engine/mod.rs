//! The engine: from a manifest to stored runs. It emits events and knows no terminal.

mod admission;
mod app;
mod attach;
mod derive;
mod event;
mod fingerprint;
mod halt;
mod home;
mod order;
mod phases;
mod plan;
mod rounds;
mod run;
mod sampler;
mod script;
mod services;
mod teardown;
pub mod warden;
mod watches;

use std::fmt;

use anyhow::{Context, Result, ensure};
pub use event::{Event, Observer};
pub use plan::{Plan, plan};
use warden::Warden;

use crate::manifest::{Manifest, Scenario};
use crate::platform::Capabilities;
use crate::process::wait;
use crate::results::history::Past;
use crate::results::{FORMAT, Folder, Host, Metric, Provenance, Stored};

/// The user asked us to stop.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Why not every planned run took place. What did finish is stored.
pub enum Cut {
    Interrupted,
    /// Production may not have been restored.
    TeardownFailed(String),
    /// Such as a full disk.
    Broke(anyhow::Error),
}

pub struct Job<'a> {
    pub manifest: &'a Manifest,
    pub folder: &'a Folder,
    pub host: Host,
    /// What names the results in a history. It is looked for unless given.
    pub commit: Option<String>,
    /// What takes the place of a baseline arm.
    pub past: Option<Past>,
    pub capabilities: Capabilities,
    pub observer: &'a dyn Observer,
}

/// What all the runs of one `apply` share.
struct Session<'a> {
    job: &'a Job<'a>,
    metrics: Vec<Metric>,
    warden: Warden,
}

/// Fails if this host lacks what the scenario needs.
pub fn admit(manifest: &Manifest) -> Result<()> {
    Ok(admission::admit(manifest).map(drop)?)
}

/// Measures and stores. An error means that nothing was run and nothing was written.
pub fn apply(job: &Job) -> Result<Option<Cut>> {
    let manifest = job.manifest;
    job.folder.ensure_unused()?;
    let skips = admission::admit(manifest)?;
    let running =
        manifest.settings.iter().zip(&skips).filter(|(_, skip)| skip.is_none()).map(|(setting, _)| setting);
    let (artifacts, inputs) = fingerprint::all(manifest, running, job.observer)?;
    ensure!(!wait::interrupted(), Interrupted);

    let provenance = Provenance {
        format: FORMAT,
        runner: env!("CARGO_PKG_VERSION").into(),
        started: Some(jiff::Timestamp::now()),
        commit: job
            .commit
            .clone()
            .or_else(|| noted_commit(&manifest.scenario))
            .or_else(|| checked_out(manifest.dir())),
        profile: manifest.profile.clone(),
        host: Some(named(job.host.clone())),
        artifacts,
        inputs,
        metrics: manifest.metrics(Some(&job.capabilities)),
    };
    let warden = Warden::start(job.folder).context("cannot set up a temporary folder")?;
    let mut start = Stored { scenario: manifest.resolved()?, provenance, runs: Vec::new(), reference: None };
    start.reference = job.past.clone().map(|past| crate::analysis::reference(past, &start));
    let mut journal = job.folder.begin(&start)?;
    let session = Session { job, metrics: start.provenance.metrics, warden };
    Ok(session.rounds(&skips, &mut journal).unwrap_or_else(|error| Some(Cut::Broke(error))))
}

/// The machines of a CI pool have a new name for each job, so they can be given one to share.
fn named(host: Host) -> Host {
    Host { name: std::env::var("RUNNER_HOST").ok().filter(|name| !name.is_empty()).or(host.name), ..host }
}

/// The note `commit` of the last arm, or of the scenario.
fn noted_commit(scenario: &Scenario) -> Option<String> {
    let arm = scenario.candidates().last().unwrap_or(scenario.baseline());
    let notes = scenario.artifacts.get(arm).map(|arm| &arm.notes).into_iter().chain([&scenario.notes]);
    notes.flat_map(|notes| notes.entries()).find(|(key, _)| key == "commit").map(|(_, commit)| commit)
}

fn checked_out(dir: &std::path::Path) -> Option<String> {
    duct::cmd!("git", "rev-parse", "--short=12", "HEAD").dir(dir).stdin_null().stderr_null().read().ok()
}
