//! A trial: one run of a scenario that is built in code, applied in a temporary folder. `doctor`
//! and `init` use trials.

use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tempfile::TempDir;

use super::apply::apply;
use super::backend::BackendConfig;
use super::load::ScenarioSelection;
use super::observer::ApplyObserver;
use super::request::{ApplyRequest, NewApply};
use crate::engine::{ApplyAbort, Event, Interrupted, Observer};
use crate::platform::ProcessExit;
use crate::results::{Metric, ResultsFolder, RunRecord};

/// The result of a trial. Its folder is deleted when this is dropped.
pub struct TrialRun {
    pub run: RunRecord,
    /// How the app exited, if that exit is what failed the run.
    pub app_exit: Option<ProcessExit>,
    pub metrics: Vec<Metric>,
    pub folder: ResultsFolder,
    _temp_dir: TempDir,
}

/// This host cannot run the trial's scenario. The text is the manifest's errors, ready to print.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TrialRefused(String);

/// Keeps how the app exited, which the run's stored record has only as part of a message.
#[derive(Default)]
struct TrialObserver {
    app_exit: OnceLock<ProcessExit>,
}

impl Observer for TrialObserver {
    fn on_event(&self, event: Event) {
        if let Event::RunEnded {
            app_exit: Some(exit),
            ..
        } = event
        {
            // A failed run is not repeated, so this happens at most once.
            let _ = self.app_exit.set(exit);
        }
    }
}

impl ApplyObserver for TrialObserver {}

/// Runs `scenario` once on this machine. It is a manifest as a JSON object, without the keys that
/// this function sets.
pub fn run_trial(mut scenario: Value, unprivileged: bool) -> Result<TrialRun> {
    scenario["format"] = 1.into();
    scenario["name"] = "trial".into();
    scenario["protocol"]["repetitions"] = 1.into();
    scenario["preflight"]["wait"] = "10s".into();
    let temp_dir = tempfile::Builder::new().prefix("runner-trial-").tempdir()?;
    let path = temp_dir.path().join("trial.toml");
    std::fs::write(&path, toml::to_string(&scenario)?)?;

    let request = ApplyRequest::New(NewApply {
        selection: ScenarioSelection {
            path,
            ..ScenarioSelection::default()
        },
        results_dir: Some(temp_dir.path().join("results")),
        backend: BackendConfig::Local,
        // Any name will do, and it saves asking git for one.
        commit: Some("trial".into()),
        allow_disruptive: false,
        unprivileged,
        smoke: false,
    });
    let observer = TrialObserver::default();
    let result = apply(request, &observer)?;
    if let Some(abort) = result.abort {
        return Err(abort_to_error(abort));
    }

    let folder = ResultsFolder::at(&result.results_dir)?;
    let mut stored = folder.read()?;
    Ok(TrialRun {
        run: stored.runs.pop().context("nothing was run")?,
        app_exit: observer.app_exit.into_inner(),
        metrics: stored.provenance.metrics,
        folder,
        _temp_dir: temp_dir,
    })
}

/// A trial cannot be resumed, so every abort is an error.
fn abort_to_error(abort: ApplyAbort) -> anyhow::Error {
    match abort {
        ApplyAbort::Interrupted => Interrupted.into(),
        ApplyAbort::InvalidManifest(errors) => TrialRefused(errors).into(),
        ApplyAbort::Error(reason)
        | ApplyAbort::Deferred(reason)
        | ApplyAbort::TeardownFailed(reason) => anyhow!(reason),
    }
}
