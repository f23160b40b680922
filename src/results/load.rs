//! Loads results from a path that names either a results folder or one entry of a history.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::folder::ResultsFolder;
use super::stored_results::StoredResults;
use super::{format, journal};

impl StoredResults {
    /// Reads a results folder, or the file of one entry of a history.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return ResultsFolder::at(path)?.read();
        }
        read_history_entry(path)
            .with_context(|| format!("cannot use {} as an entry of a history", path.display()))
    }
}

fn read_history_entry(path: &Path) -> Result<StoredResults> {
    let bytes = fs::read(path)?;
    let json: serde_json::Value = serde_json::from_slice(&bytes)?;
    let is_summary = json.get("outcome").is_some();
    ensure!(!is_summary, "it is a summary; name its folder");
    format::ensure_supported(&json["provenance"])?;
    // Parsing the bytes again gives an error with a line and a column, which `json` has lost.
    let mut entry: StoredResults = serde_json::from_slice(&bytes)?;
    entry.runs = journal::without_repeats(entry.runs)?;
    Ok(entry)
}
