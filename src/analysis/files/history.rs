//! Adds finished results to a history.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::analysis::evaluate::judge;
use crate::analysis::reasons::OutcomeReason;
use crate::results::{ResultsFolder, history};

/// The results folders at `paths`, with a suite's folder replaced by those of its scenarios.
pub fn scenario_folders(paths: &[PathBuf]) -> Result<Vec<ResultsFolder>> {
    let mut folders = Vec::new();
    for path in paths {
        let folder = ResultsFolder::at(path)?;
        if folder.read_suite()?.is_some() {
            folders.extend(folder.result_subfolders()?);
        } else {
            folders.push(folder);
        }
    }
    Ok(folders)
}

/// Adds the results in `folder` to the history at `history_dir`, and returns the new entry's file.
/// `commit` names the entry in place of the commit that the results record.
pub fn add_to_history(
    history_dir: &Path,
    folder: &ResultsFolder,
    commit: Option<&str>,
) -> Result<PathBuf> {
    let location = folder.path().display();
    let mut results = folder.read()?;
    ensure!(
        judge(results.clone())?.summary.reason != OutcomeReason::Unfinished,
        "{location} is unfinished; `runner apply --resume` finishes it"
    );
    if let Some(commit) = commit {
        results.provenance.commit = Some(commit.into());
    }
    history::add(history_dir, results).with_context(|| format!("cannot add {location}"))
}
