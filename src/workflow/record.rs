//! `apply.json`: the record of what an `apply` measures and where, from which `--resume` continues.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::backend::BackendConfig;
use crate::engine::JobSpec;
use crate::results::regular_file;
use crate::results::{FORMAT, ResultsFolder};

const RECORD_FILE: &str = "apply.json";

/// The contents of `apply.json`. It holds the resolved manifests, so a resumed `apply` does not
/// depend on the original files.
#[derive(Serialize, Deserialize)]
pub struct ApplyRecord {
    format: u32,
    /// The resolved manifest of the suite, or `None` for a single scenario.
    pub suite: Option<String>,
    /// One for each scenario.
    #[serde(rename = "assignments")]
    pub specs: Vec<JobSpec>,
    #[serde(rename = "site")]
    pub backend: BackendConfig,
}

impl ApplyRecord {
    pub fn new(suite: Option<String>, specs: Vec<JobSpec>, backend: BackendConfig) -> Self {
        Self {
            format: FORMAT,
            suite,
            specs,
            backend,
        }
    }

    pub fn read(folder: &ResultsFolder) -> Result<Self> {
        let path = folder.path().join(RECORD_FILE);
        let has_record = |dir: &Path| dir.join(RECORD_FILE).exists();
        let is_inside_suite = !path.exists() && folder.path().parent().is_some_and(has_record);
        ensure!(
            !is_inside_suite,
            "this is one scenario of a suite; resume the suite's folder, which contains this one"
        );
        Self::read_file(&path)
            .with_context(|| format!("there is nothing to resume: cannot use {}", path.display()))
    }

    fn read_file(path: &Path) -> Result<Self> {
        // The format is checked first, because a newer record may not deserialize at all.
        let json: serde_json::Value = serde_json::from_slice(&regular_file::read(path)?)?;
        let format = json["format"].as_u64().unwrap_or_default();
        ensure!(
            format <= u64::from(FORMAT),
            "it was written by a newer version of runner; update runner to read it"
        );
        Ok(serde_json::from_value(json)?)
    }

    pub fn write(&self, folder: &ResultsFolder) -> Result<()> {
        folder.write(RECORD_FILE, &serde_json::to_string_pretty(self)?)
    }

    /// Deletes the record of an `apply` that never got to measure.
    pub fn remove(folder: &ResultsFolder) {
        let _ = fs::remove_file(folder.path().join(RECORD_FILE));
    }
}
