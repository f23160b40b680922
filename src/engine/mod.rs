//! The engine: from a manifest to stored runs. It emits events and knows no terminal.

mod admission;
mod app;
mod aside;
mod assignment;
mod attach;
mod derive;
mod event;
mod fingerprint;
mod halt;
mod home;
mod order;
mod phases;
mod plan;
mod progress;
mod quiet;
mod rounds;
mod run;
mod sampler;
mod script;
mod services;
mod teardown;
pub mod watchdog;
mod watches;

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
pub use assignment::JobSpec;
pub use event::{Event, Observer};
use fingerprint::Prints;
pub use fingerprint::hash_file;
pub use home::remove as remove_folder;
pub use plan::{Plan, plan};
use serde::{Deserialize, Serialize};
pub use teardown::PENDING_TEARDOWN_FILE;
use watchdog::Watchdog;

use crate::manifest::{InvalidManifest, Manifest};
use crate::platform::{self, Capabilities};
use crate::process::wait;
use crate::results::history::StoredBaseline;
use crate::results::{FORMAT, Host, Metric, Provenance, ResultsFolder, StoredResults};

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
#[derive(Serialize, Deserialize)]
pub enum ApplyAbort {
    Interrupted,
    /// It is worth trying again later.
    Deferred(String),
    /// Production may not have been restored.
    TeardownFailed(String),
    /// The manifest does not suit this host. The text is its errors, each underlined in the manifest.
    #[serde(rename = "Broke")]
    InvalidManifest(String),
    /// Any other error, such as a full disk.
    Error(String),
}

impl From<anyhow::Error> for ApplyAbort {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<InvalidManifest>() {
            _ if error.is::<Interrupted>() => Self::Interrupted,
            Some(invalid) => Self::InvalidManifest(invalid.to_string()),
            None => Self::Error(format!("{error:#}")),
        }
    }
}

pub struct ApplyJob<'a> {
    pub manifest: &'a Manifest,
    pub spec: &'a JobSpec,
    pub stored_baseline: Option<StoredBaseline>,
    /// If it holds results, they are added to.
    pub folder: &'a ResultsFolder,
    /// The index of the one case to run, where each is a job of its own.
    pub only_case: Option<usize>,
    /// Called when nothing stands in the way any more, before anything is written.
    pub before_first_write: &'a dyn Fn() -> Result<()>,
    pub observer: &'a dyn Observer,
}

/// What all the runs of one `apply` share.
struct Session<'a> {
    manifest: &'a Manifest,
    folder: &'a ResultsFolder,
    observer: &'a dyn Observer,
    capabilities: Capabilities,
    metrics: Vec<Metric>,
    watchdog: Watchdog,
}

/// Fails if this host lacks what the scenario needs.
pub fn check_requirements(manifest: &Manifest) -> Result<()> {
    Ok(admission::admit(manifest).map(drop)?)
}

/// Measures and stores. An error means that nothing was run.
pub fn apply(job: ApplyJob) -> Result<Option<ApplyAbort>> {
    let ApplyJob {
        manifest,
        spec: assignment,
        folder,
        observer,
        ..
    } = job;
    // What can never run should not wait for its turn. But production comes first.
    if !folder.has_results() {
        check_requirements(manifest)?;
    }
    let (turn, cut) = quiet::take_turn(manifest.scenario.preflight.wait, observer)?;
    if let Err(error) = cut
        .as_ref()
        .map_or_else(|| teardown::settle(folder), |_| Ok(()))
    {
        return Ok(Some(ApplyAbort::TeardownFailed(format!("{error:#}"))));
    }
    let skips = admission::admit(manifest)?;
    let arms = manifest.scenario.arms().len();
    let is_ours = |setting: usize| job.only_case.is_none_or(|case| setting / arms == case);
    let running = manifest
        .arm_cases
        .iter()
        .enumerate()
        .filter(|(index, _)| skips[*index].is_none() && is_ours(*index));
    let mut prints = Prints::take(manifest, running.map(|(_, setting)| setting), observer)?;
    ensure!(!wait::interrupted(), Interrupted);

    let capabilities = platform::capabilities(assignment.unprivileged);
    let provenance = Provenance {
        format: FORMAT,
        runner: env!("CARGO_PKG_VERSION").into(),
        started: Some(jiff::Timestamp::now()),
        commit: assignment.commit.clone(),
        profile: assignment.profile.clone(),
        host: Some(named(platform::host_info())),
        nodes: Vec::new(),
        artifacts: prints.artifacts.clone(),
        inputs: prints.inputs.clone(),
        metrics: manifest.metrics(Some(&capabilities)),
    };
    let watchdog = Watchdog::start(folder, &turn).context("cannot set up a temporary folder")?;
    (job.before_first_write)()?;
    if folder.has_results() {
        refuse_changes(&folder.read()?.provenance, &provenance)?;
    } else {
        let mut start = StoredResults {
            scenario: assignment.scenario.clone(),
            provenance: provenance.clone(),
            runs: Vec::new(),
            reference: None,
        };
        start.reference = job
            .stored_baseline
            .map(|past| crate::analysis::select_baseline(past, &start));
        folder.initialize(&start)?;
    }
    if cut.is_some() {
        return Ok(cut);
    }
    let _awake = platform::keep_awake();
    let session = Session {
        manifest,
        folder,
        observer,
        capabilities,
        metrics: provenance.metrics,
        watchdog,
    };
    Ok(session
        .rounds(&skips, &is_ours, &mut prints)
        .unwrap_or_else(|error| Some(error.into())))
}

/// Runs that are added to results must be like those that are there.
fn refuse_changes(then: &Provenance, now: &Provenance) -> Result<()> {
    let [was, is] =
        [then, now].map(|side| side.host.as_ref().map(Host::identity).unwrap_or_default());
    ensure!(
        was == is,
        "these results were begun on {was}, and this is {is}"
    );
    let [old, new] = [then, now].map(|side| {
        side.artifacts
            .iter()
            .chain(&side.inputs)
            .collect::<Vec<_>>()
    });
    if let Some(print) = old
        .iter()
        .find(|print| !new.contains(print))
        .or(new.iter().find(|print| !old.contains(print)))
    {
        bail!("{} has changed since these results were begun", print.path);
    }
    ensure!(
        then.metrics == now.metrics,
        "these results were begun with other sources, as by another user or another runner"
    );
    Ok(())
}

/// The machines of a CI pool have a new name for each job, so they can be given one to share.
fn named(host: Host) -> Host {
    Host {
        name: std::env::var("RUNNER_HOST")
            .ok()
            .filter(|name| !name.is_empty())
            .or(host.name),
        ..host
    }
}
