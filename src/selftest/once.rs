//! One run of a scenario that is made up on the spot, through the real engine.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tempfile::TempDir;

use crate::engine::{self, Assignment, Cut, Event, Interrupted, Job, Observer};
use crate::manifest::{Manifest, Overrides, Purpose};
use crate::platform;
use crate::results::{Folder, Metric, RunRecord};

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

pub fn once(mut scenario: Value, unprivileged: bool) -> Result<Once> {
    (
        scenario["format"],
        scenario["name"],
        scenario["protocol"]["repetitions"],
    ) = (1.into(), "trial".into(), 1.into());
    scenario["preflight"]["wait"] = "10s".into();
    let dir = tempfile::Builder::new().prefix("runner-trial-").tempdir()?;
    let path = dir.path().join("trial.toml");
    std::fs::write(&path, toml::to_string(&scenario)?)?;
    let manifest = Manifest::load(
        &path,
        &Overrides::default(),
        &platform::host(),
        Purpose::Run,
    )?;
    let folder = Folder::at(&dir.path().join("results"))?;
    let assignment = Assignment {
        scenario: manifest.resolved()?,
        unprivileged,
        ..Assignment::default()
    };
    let (admitted, observer) = (&|| Ok(()), &Quiet);
    let job = Job {
        manifest: &manifest,
        assignment: &assignment,
        past: None,
        folder: &folder,
        only_case: None,
        admitted,
        observer,
    };
    match engine::apply(job)? {
        Some(Cut::Interrupted) => bail!(Interrupted),
        Some(Cut::Broke(why) | Cut::Deferred(why) | Cut::TeardownFailed(why)) => {
            bail!("{}", why.trim_start_matches("error: "))
        }
        None => {}
    }
    let mut stored = folder.read()?;
    let run = stored.runs.pop().context("nothing was run")?;
    Ok(Once {
        run,
        metrics: stored.provenance.metrics,
        folder,
        _dir: dir,
    })
}
