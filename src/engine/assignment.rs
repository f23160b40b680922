//! All that it takes to measure one scenario later, or on another machine.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::manifest::{LoadPurpose, Manifest, Overrides, Scenario};
use crate::platform;
use crate::results::SelectedBaseline;
use crate::results::history::StoredBaseline;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobSpec {
    /// Its name in a suite.
    pub member: Option<String>,
    /// The resolved manifest.
    pub scenario: String,
    /// Where its relative paths start.
    pub dir: PathBuf,
    pub profile: Option<String>,
    pub commit: Option<String>,
    /// What takes the place of a baseline arm. A history that the manifest names need not exist yet.
    pub baseline: Option<PathBuf>,
    pub unprivileged: bool,
}

impl JobSpec {
    /// Without a `commit`, it is the note of that name, or else what git has checked out.
    pub fn new(manifest: &Manifest, commit: Option<String>) -> Result<Self> {
        let git = || {
            duct::cmd!("git", "rev-parse", "--short=12", "HEAD")
                .dir(manifest.dir())
                .stdin_null()
                .stderr_null()
                .read()
                .ok()
        };
        Ok(Self {
            scenario: manifest.resolved()?,
            dir: manifest.dir().into(),
            profile: manifest.profile.clone(),
            commit: commit
                .or_else(|| noted_commit(&manifest.scenario))
                .or_else(git),
            ..Self::default()
        })
    }

    fn overrides(&self) -> Overrides {
        Overrides {
            profile: self.profile.clone(),
            stored_baseline: self.baseline.is_some(),
            ..Overrides::default()
        }
    }

    pub fn manifest(&self, purpose: LoadPurpose) -> Result<Manifest> {
        Manifest::reload(
            &self.scenario,
            &self.dir,
            &self.overrides(),
            &platform::host_info(),
            purpose,
        )
    }

    pub fn read_stored_baseline(&self) -> Result<Option<StoredBaseline>> {
        let read = |path: &PathBuf| match path.exists() {
            true => StoredBaseline::read(path),
            false => Ok(StoredBaseline(SelectedBaseline {
                source: path.display().to_string(),
                history: true,
                ..SelectedBaseline::default()
            })),
        };
        self.baseline.as_ref().map(read).transpose()
    }
}

/// That of the last arm, or of the scenario.
fn noted_commit(scenario: &Scenario) -> Option<String> {
    let arm = scenario.candidates().last().unwrap_or(scenario.baseline());
    let notes = scenario
        .artifacts
        .get(arm)
        .map(|arm| &arm.notes)
        .into_iter()
        .chain([&scenario.notes]);
    notes
        .flat_map(|notes| notes.entries())
        .find(|(key, _)| key == "commit")
        .map(|(_, commit)| commit)
}
