//! The results folder: creating it, appending runs durably, reading it back.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use serde::{Deserialize, Serialize};

use super::{FORMAT, Provenance, Reference, RunRecord};
use crate::template::secret;

const SCENARIO: &str = "scenario.toml";
const PROVENANCE: &str = "provenance.json";
const JOURNAL: &str = "runs.jsonl";
const REFERENCE: &str = "baseline.json";
const SUITE: &str = "suite.toml";

/// `name` as part of a file's name.
pub fn file_name(name: &str) -> String {
    let fits = |index, c: char| c.is_alphanumeric() || "-_".contains(c) || c == '.' && index > 0;
    name.chars().take(40).enumerate().map(|(index, c)| if fits(index, c) { c } else { '_' }).collect()
}

#[derive(Clone)]
pub struct Folder(PathBuf);

/// Everything that a summary or a report is computed from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    /// The resolved manifest, as TOML.
    pub scenario: String,
    pub provenance: Provenance,
    pub runs: Vec<RunRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
}

impl Folder {
    pub fn at(path: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(path).with_context(|| format!("cannot use `{}`", path.display()))?))
    }

    /// `results/NAME-TIME`, with a number after it if that is taken.
    pub fn default_path(scenario: &str) -> PathBuf {
        let stem =
            format!("results/{}-{}", file_name(scenario), jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"));
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        [stem.clone()]
            .into_iter()
            .chain(numbered)
            .map(PathBuf::from)
            .find(|path| !path.exists())
            .unwrap_or_default()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Fails if measuring into this folder would overwrite anything.
    pub fn ensure_unused(&self) -> Result<()> {
        let used = fs::read_dir(&self.0).map_or(self.0.exists(), |mut entries| entries.next().is_some());
        ensure!(!used, "{} is not an empty folder; results are never overwritten", self.0.display());
        Ok(())
    }

    pub fn holds_results(&self) -> bool {
        self.0.join(PROVENANCE).exists() || self.0.join(JOURNAL).exists()
    }

    fn create(&self) -> Result<()> {
        self.ensure_unused()?;
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {}", self.0.display()))
    }

    /// Starts a new set of results.
    pub fn begin(&self, start: &Stored) -> Result<Journal> {
        self.create()?;
        let path = self.0.join(JOURNAL);
        let file = File::options().append(true).create_new(true).open(&path);
        let file = file.with_context(|| format!("cannot create {}", path.display()))?;
        self.write(SCENARIO, &start.scenario)?;
        if let Some(reference) = &start.reference {
            self.write(REFERENCE, &serde_json::to_string(reference)?)?;
        }
        self.write(PROVENANCE, &(serde_json::to_string_pretty(&start.provenance)? + "\n"))?;
        File::open(&self.0)?.sync_all()?;
        Ok(Journal { file, path })
    }

    /// Starts the results of a suite, whose scenarios have a folder each.
    pub fn begin_suite(&self, suite: &str) -> Result<()> {
        self.create()?;
        self.write(SUITE, suite)
    }

    /// The resolved manifest, if these are a suite's results.
    pub fn suite(&self) -> Result<Option<String>> {
        self.0
            .join(SUITE)
            .exists()
            .then(|| self.parse(SUITE, |bytes| Ok(String::from_utf8(bytes)?)))
            .transpose()
    }

    /// The folders in it that hold results.
    pub fn members(&self) -> Result<Vec<Self>> {
        let entries = fs::read_dir(&self.0).with_context(|| format!("cannot read {}", self.0.display()))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        Ok(paths.into_iter().map(Self).filter(Self::holds_results).collect())
    }

    pub fn member(&self, name: &str) -> Self {
        Self(self.0.join(name))
    }

    /// Writes a whole file, or leaves the one that was there.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let (path, partial) = (self.0.join(name), self.0.join(format!("{name}.partial")));
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(secret::hide(text).as_bytes())?;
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

    pub fn scenario(&self) -> Result<String> {
        self.parse(SCENARIO, |bytes| Ok(String::from_utf8(bytes)?))
    }

    pub fn read(&self) -> Result<Stored> {
        let provenance = self.parse(PROVENANCE, |bytes| {
            refuse_newer(&serde_json::from_slice(&bytes)?)?;
            Ok(serde_json::from_slice(&bytes)?)
        })?;
        let reference = || self.parse(REFERENCE, |bytes| Ok(serde_json::from_slice(&bytes)?));
        Ok(Stored {
            reference: self.0.join(REFERENCE).exists().then(reference).transpose()?,
            provenance,
            scenario: self.scenario()?,
            runs: self.parse(JOURNAL, |bytes| parse_journal(&bytes))?,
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

/// A last line that stops short is a write that was cut off, and is left out.
fn parse_journal(bytes: &[u8]) -> Result<Vec<RunRecord>> {
    let mut runs = Vec::new();
    for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
        match serde_json::from_slice(line) {
            Ok(run) => runs.push(run),
            Err(_) if !line.ends_with(b"\n") || line.trim_ascii().is_empty() => {}
            Err(error) => bail!("run on line {}: {error}", index + 1),
        }
    }
    Ok(runs)
}

/// The append-only list of finished runs.
pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    pub fn append(&mut self, run: &RunRecord) -> Result<()> {
        let line = serde_json::to_string(run)? + "\n";
        let written =
            self.file.write_all(secret::hide(&line).as_bytes()).and_then(|()| self.file.sync_data());
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
