//! Reads the earlier results that `--baseline` names.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::folder::ResultsFolder;
use super::history;
use super::stored_results::{SelectedBaseline, StoredResults};

/// Everything that `--baseline` names, before the entries that are comparable with the new results
/// are selected from it.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredBaseline(pub SelectedBaseline);

impl StoredBaseline {
    /// Reads a results folder, one entry of a history, or a whole history.
    pub fn read(path: &Path) -> Result<Self> {
        let is_history = !path.is_file() && !ResultsFolder::at(path)?.has_results();
        let entries = if is_history {
            history::read(path)?
        } else {
            vec![StoredResults::read(path)?.into_history_entry()]
        };
        for entry in &entries {
            let is_evidence = entry.provenance.ensure_is_evidence();
            is_evidence.with_context(|| format!("cannot use {}", path.display()))?;
        }
        Ok(Self(SelectedBaseline {
            source: path.display().to_string(),
            history: is_history,
            entries,
            mismatches: Vec::new(),
        }))
    }
}
