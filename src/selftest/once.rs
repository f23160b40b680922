//! One run of a scenario that is made up on the spot, through the real engine.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tempfile::TempDir;

use crate::engine::{self, ApplyAbort, ApplyJob, Event, Interrupted, JobSpec, Observer};
use crate::manifest::{LoadPurpose, Manifest, Overrides};
use crate::platform;
use crate::results::{Metric, ResultsFolder, RunRecord};

pub struct Once {
    pub run: RunRecord,
    pub metrics: Vec<Metric>,
    /// Removed with this.
    pub folder: ResultsFolder,
    _dir: TempDir,
}

struct Quiet;

impl Observer for Quiet {
    fn on_event(&self, _: Event) {}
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
        &platform::host_info(),
        LoadPurpose::Run,
    )?;
    let folder = ResultsFolder::at(&dir.path().join("results"))?;
    let assignment = JobSpec {
        scenario: manifest.resolved()?,
        unprivileged,
        ..JobSpec::default()
    };
    let (admitted, observer) = (&|| Ok(()), &Quiet);
    let job = ApplyJob {
        manifest: &manifest,
        spec: &assignment,
        stored_baseline: None,
        folder: &folder,
        only_case: None,
        before_first_write: admitted,
        observer,
    };
    match engine::apply(job)? {
        Some(ApplyAbort::Interrupted) => bail!(Interrupted),
        Some(
            ApplyAbort::InvalidManifest(why)
            | ApplyAbort::Error(why)
            | ApplyAbort::Deferred(why)
            | ApplyAbort::TeardownFailed(why),
        ) => {
            bail!("{why}")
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
