//! A history: a folder of plain files, `SCENARIO/HOST/TIME.json`, one for each `apply`. Branches that add
//! to it never touch the same file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{ResultsFolder, RunRecord, RunStatus, StoredResults, safe_file_name};

/// What results are judged against, in place of a baseline arm of their own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SelectedBaseline {
    /// Where it was found.
    pub source: String,
    /// Each entry is one piece of evidence. Otherwise there is one entry, and each of its runs is.
    pub history: bool,
    /// Oldest first.
    pub entries: Vec<StoredResults>,
    /// What is known to differ, besides what the entries themselves show.
    pub mismatches: Vec<String>,
}

/// What `--baseline` names, before the entries that suit some results are chosen from it.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredBaseline(pub SelectedBaseline);

impl StoredBaseline {
    /// A results folder, one entry of a history, or a whole history.
    pub fn read(path: &Path) -> Result<Self> {
        let history = !path.is_file() && !ResultsFolder::at(path)?.has_results();
        let entries = if history {
            read(path)?
        } else {
            vec![StoredResults::read(path)?.into_history_entry()]
        };
        Ok(Self(SelectedBaseline {
            source: path.display().to_string(),
            history,
            entries,
            mismatches: Vec::new(),
        }))
    }
}

impl StoredResults {
    /// A results folder, or one entry of a history.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return ResultsFolder::at(path)?.read();
        }
        let parse = || {
            let bytes = fs::read(path)?;
            let json: serde_json::Value = serde_json::from_slice(&bytes)?;
            ensure!(
                json.get("outcome").is_none(),
                "it is a summary; name its folder"
            );
            super::folder::refuse_newer(&json["provenance"])?;
            anyhow::Ok(serde_json::from_slice(&bytes)?)
        };
        parse().with_context(|| format!("cannot use {} as an entry of a history", path.display()))
    }

    pub fn scenario_name(&self) -> String {
        let scenario: toml::Table = self.scenario.parse().unwrap_or_default();
        scenario
            .get("name")
            .and_then(toml::Value::as_str)
            .unwrap_or_default()
            .into()
    }

    /// Without what only a report on these very results needs.
    pub fn into_history_entry(self) -> Self {
        let brief = |mut run: RunRecord| {
            (run.windows, run.warmups, run.fits, run.readings.absent) = Default::default();
            run
        };
        Self {
            runs: self.runs.into_iter().map(brief).collect(),
            reference: None,
            ..self
        }
    }
}

/// Returns the entry's file. Adding the same results again replaces it.
pub fn add(history: &Path, results: StoredResults) -> Result<PathBuf> {
    ensure!(
        results.runs.iter().any(|run| run.status == RunStatus::Ok),
        "these results have no usable run"
    );
    ensure!(
        !ResultsFolder::at(history)?.has_results(),
        "{} holds results, and the history comes first",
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
    let name = format!("{}.json", started.strftime("%Y%m%dT%H%M%S%.6fZ"));
    ResultsFolder::at(&dir)?.write(
        &name,
        &(serde_json::to_string_pretty(&results.into_history_entry())? + "\n"),
    )?;
    Ok(dir.join(name))
}

/// Every entry at or below `history`, oldest first.
pub fn read(history: &Path) -> Result<Vec<StoredResults>> {
    ensure!(history.is_dir(), "{} is no folder", history.display());
    let mut entries = Vec::new();
    for file in walkdir::WalkDir::new(history)
        .min_depth(1)
        .into_iter()
        .filter_entry(|file| !file.is_hidden())
    {
        let path = file?.into_path();
        let dir = path.parent().unwrap_or(history);
        ensure!(
            !ResultsFolder::at(dir)?.has_results(),
            "{} holds results, and is no history until `history add` makes one of it",
            dir.display()
        );
        if path
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            entries.push(StoredResults::read(&path)?);
        }
    }
    entries.sort_by_key(|entry| entry.provenance.started);
    Ok(entries)
}
