//! The results folder: creating it, writing its files durably, and reading it back.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::file_name::safe_file_name;
use super::format;
use super::journal::{self, Journal};
use super::measured_units::adopt_measured_units;
use super::provenance::Provenance;
use super::run::RunRecord;
use super::stored_results::{SelectedBaseline, StoredResults};

const SCENARIO_FILE: &str = "scenario.toml";
const PROVENANCE_FILE: &str = "provenance.json";
const JOURNAL_FILE: &str = "runs.jsonl";
const BASELINE_FILE: &str = "baseline.json";
const SUITE_FILE: &str = "suite.toml";
const RUNS_DIR: &str = "runs";

/// The absolute path of a folder that holds results, or is going to.
#[derive(Clone)]
pub struct ResultsFolder(PathBuf);

impl ResultsFolder {
    pub fn at(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path)
            .with_context(|| format!("cannot use `{}`", path.display()))?;
        Ok(Self(absolute))
    }

    /// Creates `results/NAME-TIME`, with a number after it if that name is taken.
    pub fn create_default(scenario: &str) -> Result<PathBuf> {
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let stem = format!("results/{}-{time}", safe_file_name(scenario));
        fs::create_dir_all("results").context("cannot create the folder `results`")?;

        let mut path = stem.clone();
        let mut number = 1;
        loop {
            match fs::create_dir(&path) {
                Ok(()) => return Ok(path.into()),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    number += 1;
                    path = format!("{stem}-{number}");
                }
                Err(error) => return Err(error).context(format!("cannot create {path}")),
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn subfolder(&self, name: &str) -> Self {
        Self(self.0.join(name))
    }

    /// Fails if measuring into this folder would overwrite anything.
    pub fn ensure_unused(&self) -> Result<()> {
        let is_used = match fs::read_dir(&self.0) {
            Ok(mut entries) => entries.next().is_some(),
            Err(_) => self.0.exists(),
        };
        ensure!(
            !is_used,
            "{} is not an empty folder; results are never overwritten",
            self.0.display()
        );
        Ok(())
    }

    /// Whether [`initialize`](Self::initialize) has finished here. It writes the provenance last.
    pub fn has_results(&self) -> bool {
        self.0.join(PROVENANCE_FILE).exists()
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {}", self.0.display()))
    }

    /// Whether the folder holds results or, if their provenance is lost, at least their runs.
    pub fn is_started(&self) -> bool {
        let journal = fs::metadata(self.0.join(JOURNAL_FILE));
        self.has_results() || journal.is_ok_and(|journal| journal.len() > 0)
    }

    /// Fails if the folder holds runs, but not the provenance that says what they measured.
    pub fn ensure_no_orphaned_runs(&self) -> Result<()> {
        ensure!(
            self.has_results() || !self.is_started(),
            "{} has runs in {JOURNAL_FILE}, but its {PROVENANCE_FILE} is missing; restore that \
            file, or measure again into another folder",
            self.0.display()
        );
        Ok(())
    }

    /// Starts a new set of results. It never replaces stored runs.
    pub fn initialize(&self, results: &StoredResults) -> Result<()> {
        ensure!(
            !self.is_started(),
            "{} holds runs already; results are never overwritten",
            self.0.display()
        );
        self.replace(results)
    }

    /// Writes a whole set of results, such as those merged from others, in place of any that are
    /// here.
    pub fn replace(&self, results: &StoredResults) -> Result<()> {
        self.create()?;
        let mut journal_text = String::new();
        for run in &results.runs {
            journal_text += &journal::format_line(run)?;
        }
        let write_journal = || self.write(JOURNAL_FILE, &journal_text);
        self.replace_file_keeping_runs(&self.0.join(JOURNAL_FILE), write_journal)?;
        self.write(SCENARIO_FILE, &results.scenario)?;
        if let Some(baseline) = &results.reference {
            self.write(BASELINE_FILE, &serde_json::to_string(baseline)?)?;
        }
        let provenance = serde_json::to_string_pretty(&results.provenance)? + "\n";
        self.write(PROVENANCE_FILE, &provenance)?;
        // Syncing the folder makes the new directory entries survive a power cut.
        File::open(&self.0)?.sync_all()?;
        Ok(())
    }

    /// Calls `replace`, which atomically writes a new file at `path`. If that is the journal, and the
    /// new one lacks a run of the old one, the old one stays as `runs.jsonl.replaced-TIME`.
    pub fn replace_file_keeping_runs(
        &self,
        path: &Path,
        replace: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if path != self.0.join(JOURNAL_FILE) || !path.exists() {
            return replace();
        }
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
        let backup = path.with_added_extension(format!("replaced-{time}"));
        fs::copy(path, &backup).with_context(|| format!("cannot write {}", backup.display()))?;
        let result = replace();
        if result.is_err() || journal::has_all_runs_of(&fs::read(path)?, &fs::read(&backup)?) {
            fs::remove_file(backup)?;
        }
        result
    }

    /// Starts the results of a suite, whose scenarios have a subfolder each.
    pub fn initialize_suite(&self, suite: &str) -> Result<()> {
        self.write(SUITE_FILE, suite)
    }

    pub fn open_journal(&self) -> Result<Journal> {
        let path = self.0.join(JOURNAL_FILE);
        Journal::open(&path).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Writes a file atomically. After an error, the old file is unchanged.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.0.join(name);
        let partial = self.0.join(format!("{name}.partial"));
        let result = write_and_rename(&partial, &path, text);
        if result.is_err() {
            // The first error is the one to report, whether or not this succeeds.
            let _ = fs::remove_file(&partial);
        }
        result.with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn run_dir(&self, id: &str) -> PathBuf {
        self.0.join(RUNS_DIR).join(id)
    }

    pub fn create_run_dir(&self, id: &str) -> Result<PathBuf> {
        ensure!(
            self.has_results(),
            "the results are no longer in {}; if they were moved, resume them there",
            self.0.display()
        );
        let dir = self.run_dir(id);
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(dir)
    }

    /// Removes the folder of a run that is not going to be recorded. What cannot be removed only takes
    /// up room.
    pub fn remove_run_dir(&self, id: &str) {
        let _ = fs::remove_dir_all(self.run_dir(id));
    }

    /// The highest number of a run so far, or 0. A run that was killed has a folder but no record,
    /// and the folders of recorded runs may have been deleted to save room.
    pub fn last_run_number(&self, recorded_runs: &[RunRecord]) -> usize {
        let mut numbers = vec![recorded_runs.len()];
        numbers.extend(recorded_runs.iter().filter_map(|run| run_number(&run.id)));
        if let Ok(entries) = fs::read_dir(self.0.join(RUNS_DIR)) {
            for entry in entries.flatten() {
                numbers.extend(entry.file_name().to_str().and_then(run_number));
            }
        }
        numbers.into_iter().max().unwrap_or(0)
    }

    /// The subfolders that hold results, sorted by name.
    pub fn result_subfolders(&self) -> Result<Vec<Self>> {
        let mut folders = self.subfolders()?;
        folders.retain(Self::has_results);
        Ok(folders)
    }

    /// All the subfolders, sorted by name.
    pub fn subfolders(&self) -> Result<Vec<Self>> {
        let entries =
            fs::read_dir(&self.0).with_context(|| format!("cannot read {}", self.0.display()))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.is_dir());
        paths.sort();
        Ok(paths.into_iter().map(Self).collect())
    }

    pub fn read(&self) -> Result<StoredResults> {
        let mut provenance = self.read_provenance()?;
        let reference = self.read_baseline()?;
        let scenario = self.read_scenario()?;
        let mut runs = self.parse_file(JOURNAL_FILE, |bytes| journal::parse(&bytes))?;
        adopt_measured_units(&mut provenance.metrics, &mut runs);
        Ok(StoredResults {
            scenario,
            provenance,
            runs,
            reference,
        })
    }

    /// The resolved manifest of the scenario.
    pub fn read_scenario(&self) -> Result<String> {
        self.read_text(SCENARIO_FILE)
    }

    /// The resolved manifest of the suite, or `None` if these are not a suite's results.
    pub fn read_suite(&self) -> Result<Option<String>> {
        if !self.0.join(SUITE_FILE).exists() {
            return Ok(None);
        }
        self.read_text(SUITE_FILE).map(Some)
    }

    pub fn read_provenance(&self) -> Result<Provenance> {
        self.parse_file(PROVENANCE_FILE, |bytes| {
            format::ensure_supported(&serde_json::from_slice(&bytes)?)?;
            Ok(serde_json::from_slice(&bytes)?)
        })
    }

    fn read_baseline(&self) -> Result<Option<SelectedBaseline>> {
        if !self.0.join(BASELINE_FILE).exists() {
            return Ok(None);
        }
        self.parse_file(BASELINE_FILE, |bytes| {
            Ok(Some(serde_json::from_slice(&bytes)?))
        })
    }

    fn read_text(&self, name: &str) -> Result<String> {
        self.parse_file(name, |bytes| Ok(String::from_utf8(bytes)?))
    }

    /// Reads and parses one of the folder's files, and names it in any error.
    fn parse_file<T>(&self, name: &str, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
        let path = self.0.join(name);
        let bytes = super::regular_file::read(&path)
            .with_context(|| format!("not a results folder: cannot read {}", path.display()))?;
        parse(bytes).with_context(|| format!("cannot use {}", path.display()))
    }
}

fn write_and_rename(temporary: &Path, destination: &Path, text: &str) -> io::Result<()> {
    let mut file = File::create(temporary)?;
    file.write_all(text.as_bytes())?;
    file.sync_data()?;
    fs::rename(temporary, destination)
}

/// The number that starts a run's id, such as 7 for `007-candidate`.
fn run_number(id: &str) -> Option<usize> {
    id.split('-').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::super::{Case, RunStatus};
    use super::*;

    fn journal_of(ids: &[&str]) -> String {
        let run =
            |id: &&str| RunRecord::new(id.to_string(), "a", Case::default(), 1, RunStatus::Ok);
        let lines = ids.iter().map(|id| journal::format_line(&run(id)).unwrap());
        lines.collect()
    }

    #[test]
    fn a_journal_is_kept_if_its_replacement_lacks_one_of_its_runs() {
        let dir = tempfile::tempdir().unwrap();
        let folder = ResultsFolder::at(dir.path()).unwrap();
        let path = folder.path().join(JOURNAL_FILE);
        let stored_after = |ids: &[&str]| {
            let write = || folder.write(JOURNAL_FILE, &journal_of(ids));
            folder.replace_file_keeping_runs(&path, write).unwrap();
            let entries = fs::read_dir(folder.path()).unwrap();
            let mut texts: Vec<String> = entries
                .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap())
                .collect();
            texts.sort();
            texts
        };
        assert_eq!(stored_after(&["1"]), [journal_of(&["1"])]);
        assert_eq!(stored_after(&["1", "2"]), [journal_of(&["1", "2"])]);
        assert_eq!(
            stored_after(&["2"]),
            [journal_of(&["1", "2"]), journal_of(&["2"])]
        );
    }
}
