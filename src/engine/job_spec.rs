//! A serializable description of a job, from which a scenario can be measured later or on another
//! machine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::profiling::ProfilingOptions;
use crate::manifest::{LoadPurpose, Manifest, Notes, Overrides, Scenario};
use crate::platform;
use crate::results::SelectedBaseline;
use crate::results::StoredBaseline;

/// One scenario, with the command-line choices that apply to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobSpec {
    /// The scenario's name in its suite, if it is part of one.
    pub member: Option<String>,
    /// The text of the resolved manifest.
    pub scenario: String,
    /// The folder from which the manifest's relative paths start.
    pub dir: PathBuf,
    pub profile: Option<String>,
    /// The commit that is measured.
    pub commit: Option<String>,
    /// The stored results or history that take the place of a baseline arm. A history that the
    /// manifest names need not exist yet.
    pub baseline: Option<PathBuf>,
    /// Measure without privileged sources, even where they are available.
    pub unprivileged: bool,
    /// The scenario has been cut down to a smoke test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub smoke: bool,
    /// It is set if each window is to be profiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profiling: Option<ProfilingOptions>,
}

impl JobSpec {
    /// If no `commit` is given, it is taken from the manifest's note named `commit`, or else from
    /// what git has checked out.
    pub fn new(manifest: &Manifest, commit: Option<String>) -> Result<Self> {
        Ok(Self {
            scenario: manifest.resolved()?,
            dir: manifest.dir().into(),
            profile: manifest.profile.clone(),
            commit: commit
                .or_else(|| commit_from_notes(&manifest.scenario))
                .or_else(|| checked_out_commit(manifest.dir())),
            ..Self::default()
        })
    }

    /// Loads the manifest for the host that this is called on.
    pub fn manifest(&self, purpose: LoadPurpose) -> Result<Manifest> {
        let overrides = Overrides {
            profile: self.profile.clone(),
            stored_baseline: self.baseline.is_some(),
            ..Overrides::default()
        };
        let host = platform::host_info();
        Manifest::reload(&self.scenario, &self.dir, &overrides, &host, purpose)
    }

    /// Reads `baseline`. A path that does not exist counts as an empty history.
    pub fn read_stored_baseline(&self) -> Result<Option<StoredBaseline>> {
        let Some(path) = &self.baseline else {
            return Ok(None);
        };
        if path.exists() {
            return Ok(Some(StoredBaseline::read(path)?));
        }
        Ok(Some(StoredBaseline(SelectedBaseline {
            source: path.display().to_string(),
            history: true,
            ..SelectedBaseline::default()
        })))
    }
}

/// The note `commit` or the `rev` of the last arm, or else the note of the scenario.
fn commit_from_notes(scenario: &Scenario) -> Option<String> {
    let last_arm = scenario.candidates().last().unwrap_or(scenario.baseline());
    let artifact = scenario.artifacts.get(last_arm);
    artifact
        .and_then(|artifact| commit_note(&artifact.notes).or(artifact.rev.clone()))
        .or_else(|| commit_note(&scenario.notes))
}

fn commit_note(notes: &Notes) -> Option<String> {
    let mut entries = notes.entries().into_iter();
    let (_, commit) = entries.find(|(key, _)| key == "commit")?;
    Some(commit)
}

/// The abbreviated hash of `HEAD`, if `dir` is in a git repository.
fn checked_out_commit(dir: &Path) -> Option<String> {
    duct::cmd!("git", "rev-parse", "--short=12", "HEAD")
        .dir(dir)
        .stdin_null()
        .stderr_null()
        .read()
        .ok()
}
