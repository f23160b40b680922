//! A history: a folder of plain files, `SCENARIO/HOST/TIME.json`, one for each `apply`.
//!
//! Each entry has its own file, so two git branches that add to a history never conflict.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::file_name::safe_file_name;
use super::folder::ResultsFolder;
use super::journal;
use super::run::RunStatus;
use super::stored_results::StoredResults;

/// Adds `results` to a history, and returns the path of the new entry. Adding the same results
/// again replaces that entry.
pub fn add(history: &Path, results: StoredResults) -> Result<PathBuf> {
    results.provenance.ensure_is_evidence()?;
    ensure!(
        results.runs.iter().any(|run| run.status == RunStatus::Ok),
        "these results have no usable run"
    );
    ensure!(
        !ResultsFolder::at(history)?.has_results(),
        "{} holds results; name the history first, and the results after it",
        history.display()
    );
    let started = results
        .provenance
        .started
        .context("these results do not say when they were measured")?;

    let dir = history
        .join(safe_file_name(&results.scenario_name()))
        .join(safe_file_name(results.provenance.host_name()));
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;

    let file_name = format!("{}.json", started.strftime("%Y%m%dT%H%M%S%.6fZ"));
    let path = dir.join(&file_name);
    if path.exists() {
        let stored = StoredResults::read(&path)
            .context("the history's entry for these results is not replaced; move it away first")?;
        ensure!(
            journal::includes_runs(&results.runs, &stored.runs),
            "{} has runs that these results lack, so it is not replaced",
            path.display()
        );
    }
    let json = serde_json::to_string_pretty(&results.into_history_entry())? + "\n";
    ResultsFolder::at(&dir)?.write(&file_name, &json)?;
    Ok(path)
}

/// Reads every entry at or below `history`, oldest first. Hidden files and folders, such as
/// `.git`, are skipped.
pub fn read(history: &Path) -> Result<Vec<StoredResults>> {
    ensure!(history.is_dir(), "{} is not a folder", history.display());
    let files = walkdir::WalkDir::new(history)
        .min_depth(1)
        .into_iter()
        .filter_entry(|file| !file.is_hidden());

    let mut entries = Vec::new();
    for file in files {
        let path = file?.into_path();
        let dir = path.parent().unwrap_or(history);
        ensure!(
            !ResultsFolder::at(dir)?.has_results(),
            "{} holds results and is not a history; `history add` adds them to one",
            dir.display()
        );
        if path.extension() == Some(OsStr::new("json")) {
            entries.push(StoredResults::read(&path)?);
        }
    }
    entries.sort_by_key(|entry| entry.provenance.started);
    // A file that was copied, as by a merge tool, is no second observation.
    entries.dedup_by(|later, earlier| {
        later.provenance.started.is_some()
            && later.provenance.started == earlier.provenance.started
            && later.scenario == earlier.scenario
            && later.runs == earlier.runs
    });
    Ok(entries)
}
