//! The results folder: creating it, appending runs durably, reading it back.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{FORMAT, Provenance, RunRecord};

const SCENARIO: &str = "scenario.toml";
const PROVENANCE: &str = "provenance.json";
const JOURNAL: &str = "runs.jsonl";

/// `name` as part of a file's name.
pub fn file_name(name: &str) -> String {
    name.chars().take(40).map(|c| if c.is_alphanumeric() || "-_.".contains(c) { c } else { '_' }).collect()
}

pub struct Folder(PathBuf);

/// Everything that a summary or a report is computed from.
pub struct Stored {
    /// The resolved manifest, as TOML.
    pub scenario: String,
    pub provenance: Provenance,
    pub runs: Vec<RunRecord>,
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

    /// Starts a new set of results.
    pub fn begin(&self, scenario: &str, provenance: &Provenance) -> Result<Journal> {
        self.ensure_unused()?;
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {}", self.0.display()))?;
        let path = self.0.join(JOURNAL);
        let file = File::options().append(true).create_new(true).open(&path);
        let file = file.with_context(|| format!("cannot create {}", path.display()))?;
        self.write(SCENARIO, scenario)?;
        self.write(PROVENANCE, &(serde_json::to_string_pretty(provenance)? + "\n"))?;
        File::open(&self.0)?.sync_all()?;
        Ok(Journal { file, path })
    }

    /// Writes a whole file, or leaves the one that was there.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let (path, partial) = (self.0.join(name), self.0.join(format!("{name}.partial")));
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(text.as_bytes())?;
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
            let header: serde_json::Value = serde_json::from_slice(&bytes)?;
            if let Some(format) = header["format"].as_u64().filter(|format| *format > FORMAT.into()) {
                bail!(
                    "these results are in format {format}, and this runner reads up to {FORMAT}; update it"
                );
            }
            Ok(serde_json::from_slice(&bytes)?)
        })?;
        Ok(Stored {
            provenance,
            scenario: self.scenario()?,
            runs: self.parse(JOURNAL, |bytes| parse_journal(&bytes))?,
        })
    }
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
        let written = self.file.write_all(line.as_bytes()).and_then(|()| self.file.sync_data());
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
