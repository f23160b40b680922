//! One run of a scenario that is made up on the spot, through the real engine.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tempfile::TempDir;

use crate::engine::{self, Cut, Event, Interrupted, Job, Observer};
use crate::manifest::{Manifest, Overrides, Purpose};
use crate::platform::Capabilities;
use crate::results::{Folder, Host, Metric, RunRecord};

pub struct Once {
    pub run: RunRecord,
    pub metrics: Vec<Metric>,
    /// Removed with this.
    pub folder: Folder,
    _dir: TempDir,
}

struct Quiet;

impl Observer for Quiet {
    fn see(&self, _: Event) {}
}

pub fn once(mut scenario: Value, host: &Host, capabilities: &Capabilities) -> Result<Once> {
    (scenario["format"], scenario["name"], scenario["protocol"]["repetitions"]) =
        (1.into(), "trial".into(), 1.into());
    let dir = tempfile::Builder::new().prefix("runner-trial-").tempdir()?;
    let path = dir.path().join("trial.toml");
    std::fs::write(&path, toml::to_string(&scenario)?)?;
    let manifest = Manifest::load(&path, &Overrides::default(), host, Purpose::Run)?;
    let folder = Folder::at(&dir.path().join("results"))?;
    let job = Job {
        manifest: &manifest,
        folder: &folder,
        host: host.clone(),
        commit: None,
        past: None,
        capabilities: capabilities.clone(),
        observer: &Quiet,
    };
    match engine::apply(&job)? {
        Some(Cut::Broke(error)) => return Err(error),
        Some(_) => bail!(Interrupted),
        None => {}
    }
    let mut stored = folder.read()?;
    let run = stored.runs.pop().context("nothing was run")?;
    Ok(Once { run, metrics: stored.provenance.metrics, folder, _dir: dir })
}
