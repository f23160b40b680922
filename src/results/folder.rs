//! The results folder: creating it, appending runs durably, reading it back.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use serde::{Deserialize, Serialize};

use super::journal::{self, Journal, line};
use super::{FORMAT, Provenance, RunRecord, SelectedBaseline};
use crate::template::secret;

const SCENARIO: &str = "scenario.toml";
const PROVENANCE: &str = "provenance.json";
const JOURNAL: &str = "runs.jsonl";
const REFERENCE: &str = "baseline.json";
const SUITE: &str = "suite.toml";

/// `name` as part of a file's name.
pub fn safe_file_name(name: &str) -> String {
    let fits = |index, c: char| c.is_alphanumeric() || "-_".contains(c) || c == '.' && index > 0;
    name.chars()
        .take(40)
        .enumerate()
        .map(|(index, c)| if fits(index, c) { c } else { '_' })
        .collect()
}

#[derive(Clone)]
pub struct ResultsFolder(PathBuf);

/// Everything that a summary or a report is computed from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredResults {
    /// The resolved manifest, as TOML.
    pub scenario: String,
    pub provenance: Provenance,
    pub runs: Vec<RunRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<SelectedBaseline>,
}

impl ResultsFolder {
    pub fn at(path: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(path).with_context(|| {
            format!("cannot use `{}`", path.display())
        })?))
    }

    /// Makes `results/NAME-TIME`, with a number after it if that is taken.
    pub fn create_default(scenario: &str) -> Result<PathBuf> {
        let stem = format!(
            "results/{}-{}",
            safe_file_name(scenario),
            jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ")
        );
        fs::create_dir_all("results").context("cannot create the folder `results`")?;
        let mut path = stem.clone();
        for number in 2.. {
            match fs::create_dir(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                    path = format!("{stem}-{number}")
                }
                made => {
                    return made
                        .map(|()| path.clone().into())
                        .with_context(|| format!("cannot create {path}"));
                }
            }
        }
        Ok(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Fails if measuring into this folder would overwrite anything.
    pub fn ensure_unused(&self) -> Result<()> {
        let used =
            fs::read_dir(&self.0).map_or(self.0.exists(), |mut entries| entries.next().is_some());
        ensure!(
            !used,
            "{} is not an empty folder; results are never overwritten",
            self.0.display()
        );
        Ok(())
    }

    /// The provenance is the last thing that [`begin`](Self::begin) writes.
    pub fn has_results(&self) -> bool {
        self.0.join(PROVENANCE).exists()
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {}", self.0.display()))
    }

    /// Writes a whole set of results, which has no runs yet unless it is merged from others.
    pub fn initialize(&self, start: &StoredResults) -> Result<()> {
        self.create()?;
        self.write(
            JOURNAL,
            &start.runs.iter().map(line).collect::<Result<String>>()?,
        )?;
        self.write(SCENARIO, &start.scenario)?;
        if let Some(reference) = &start.reference {
            self.write(REFERENCE, &serde_json::to_string(reference)?)?;
        }
        self.write(
            PROVENANCE,
            &(serde_json::to_string_pretty(&start.provenance)? + "\n"),
        )?;
        Ok(File::open(&self.0)?.sync_all()?)
    }

    pub fn open_journal(&self) -> Result<Journal> {
        let path = self.0.join(JOURNAL);
        Journal::open(&path).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Starts the results of a suite, whose scenarios have a folder each.
    pub fn initialize_suite(&self, suite: &str) -> Result<()> {
        self.write(SUITE, suite)
    }

    /// The highest number that a run's folder has. A run that was killed has a folder, and no record.
    pub fn last_run_number(&self) -> usize {
        let names = fs::read_dir(self.0.join("runs"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        names
            .filter_map(|name| name.to_str()?.split('-').next()?.parse().ok())
            .max()
            .unwrap_or(0)
    }

    /// The resolved manifest, if these are a suite's results.
    pub fn read_suite(&self) -> Result<Option<String>> {
        self.0
            .join(SUITE)
            .exists()
            .then(|| self.parse(SUITE, |bytes| Ok(String::from_utf8(bytes)?)))
            .transpose()
    }

    /// The folders in it that hold results.
    pub fn result_subfolders(&self) -> Result<Vec<Self>> {
        let entries =
            fs::read_dir(&self.0).with_context(|| format!("cannot read {}", self.0.display()))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        Ok(paths
            .into_iter()
            .map(Self)
            .filter(Self::has_results)
            .collect())
    }

    pub fn subfolder(&self, name: &str) -> Self {
        Self(self.0.join(name))
    }

    /// Writes a whole file, or leaves the one that was there.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let (path, partial) = (self.0.join(name), self.0.join(format!("{name}.partial")));
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(secret::redact(text).as_bytes())?;
            file.sync_data()?;
            fs::rename(&partial, &path)
        };
        write()
            .inspect_err(|_| drop(fs::remove_file(&partial)))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn run_dir(&self, id: &str) -> PathBuf {
        self.0.join("runs").join(id)
    }

    pub fn create_run_dir(&self, id: &str) -> Result<PathBuf> {
        let dir = self.run_dir(id);
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(dir)
    }

    fn parse<T>(&self, name: &str, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
        let path = self.0.join(name);
        let bytes = fs::read(&path)
            .with_context(|| format!("not a results folder: cannot read {}", path.display()))?;
        parse(bytes).with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn read_scenario(&self) -> Result<String> {
        self.parse(SCENARIO, |bytes| Ok(String::from_utf8(bytes)?))
    }

    pub fn read(&self) -> Result<StoredResults> {
        let provenance = self.parse(PROVENANCE, |bytes| {
            refuse_newer(&serde_json::from_slice(&bytes)?)?;
            Ok(serde_json::from_slice(&bytes)?)
        })?;
        let reference = || self.parse(REFERENCE, |bytes| Ok(serde_json::from_slice(&bytes)?));
        Ok(StoredResults {
            reference: self
                .0
                .join(REFERENCE)
                .exists()
                .then(reference)
                .transpose()?,
            provenance,
            scenario: self.read_scenario()?,
            runs: self.parse(JOURNAL, |bytes| journal::parse(&bytes))?,
        })
    }
}

pub(super) fn refuse_newer(provenance: &serde_json::Value) -> Result<()> {
    let format = provenance["format"].as_u64().unwrap_or_default();
    ensure!(
        format <= FORMAT.into(),
        "these results are in format {format}, and this runner reads up to {FORMAT}; update it"
    );
    Ok(())
}
