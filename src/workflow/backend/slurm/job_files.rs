//! The files in a job's folder, through which the submitting machine and the node talk.

use std::fs;
use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::job_id::SlurmJobId;
use crate::engine::{ApplyAbort, JobSpec};
use crate::results::ResultsFolder;

/// Holds the [`JobInstructions`].
pub const INSTRUCTIONS_FILE: &str = "job.json";
/// Holds the name of the node on which the job measures.
pub const NODE_FILE: &str = "node";
/// Holds the [`StoredEnding`]. The job writes it last.
const ENDING_FILE: &str = "ending.json";
/// Holds Slurm's id for the latest submission, which is the only one that may use the folder.
const ID_FILE: &str = "job-id";

/// How long a file that one machine has written may stay invisible to another. By default, an NFS
/// client trusts what it knows about a folder for up to 60 s.
pub const MAX_FILE_DELAY: Duration = Duration::from_secs(70);

/// What a job is to measure: a scenario, and the index of one of its cases.
#[derive(Serialize, Deserialize)]
pub struct JobInstructions(pub JobSpec, pub usize);

/// How a job ended, according to its files.
pub enum JobEnding {
    /// Every planned run took place.
    Finished,
    Aborted(ApplyAbort),
    /// The job has not ended, was killed before it could say how, or its files have not all arrived.
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredEnding {
    Counted {
        abort: Option<ApplyAbort>,
        /// Tells another machine whether it sees the whole journal yet.
        stored_runs: usize,
    },
    /// Results of format 1 may hold this form.
    Uncounted(Option<ApplyAbort>),
}

/// Opening a folder makes an NFS client check it with the server, and so forget that a file was
/// missing from it.
fn refresh(folder: &ResultsFolder) {
    let _ = fs::read_dir(folder.path());
}

/// Slurm's id for the latest submission, or `None` if there was none.
pub fn read_id(folder: &ResultsFolder) -> Result<Option<SlurmJobId>> {
    refresh(folder);
    let path = folder.path().join(ID_FILE);
    let id = match fs::read_to_string(&path) {
        Ok(text) => text.parse().map_err(anyhow::Error::from),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => Err(error.into()),
    };
    id.map(Some).with_context(|| {
        let path = path.display();
        format!("cannot read the job id in {path}; if that job has ended, delete the file")
    })
}

pub fn write_id(folder: &ResultsFolder, id: &SlurmJobId) -> Result<()> {
    folder.write(ID_FILE, &id.to_parsable())
}

pub fn stored_run_count(folder: &ResultsFolder) -> usize {
    if !folder.has_results() {
        return 0;
    }
    let journal = fs::read(folder.path().join("runs.jsonl")).unwrap_or_default();
    journal.iter().filter(|byte| **byte == b'\n').count()
}

pub fn read_ending(folder: &ResultsFolder) -> JobEnding {
    refresh(folder);
    let json = fs::read(folder.path().join(ENDING_FILE)).unwrap_or_default();
    let abort = match serde_json::from_slice(&json) {
        Ok(StoredEnding::Counted { abort, stored_runs })
            if stored_run_count(folder) >= stored_runs =>
        {
            abort
        }
        Ok(StoredEnding::Uncounted(abort)) => abort,
        _ => return JobEnding::Unknown,
    };
    abort.map_or(JobEnding::Finished, JobEnding::Aborted)
}

pub fn write_ending(folder: &ResultsFolder, abort: Option<ApplyAbort>) -> Result<()> {
    let stored_runs = stored_run_count(folder);
    let ending = StoredEnding::Counted { abort, stored_runs };
    folder.write(ENDING_FILE, &serde_json::to_string(&ending)?)
}

pub fn remove_ending(folder: &ResultsFolder) {
    let _ = fs::remove_file(folder.path().join(ENDING_FILE));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_has_finished_only_when_all_its_runs_can_be_seen() {
        let dir = tempfile::tempdir().unwrap();
        let folder = ResultsFolder::at(dir.path()).unwrap();
        let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
        write("provenance.json", "{}");
        write("runs.jsonl", "{}\n{}\n");
        assert!(matches!(read_ending(&folder), JobEnding::Unknown));
        write_ending(&folder, None).unwrap();
        assert!(matches!(read_ending(&folder), JobEnding::Finished));

        write("runs.jsonl", "{}\n{");
        assert!(matches!(read_ending(&folder), JobEnding::Unknown));
        write("runs.jsonl", "{}\n{}\n");
        fs::remove_file(dir.path().join("provenance.json")).unwrap();
        assert!(matches!(read_ending(&folder), JobEnding::Unknown));

        write(ENDING_FILE, "null");
        assert!(matches!(read_ending(&folder), JobEnding::Finished));
        write(ENDING_FILE, r#"{"Deferred": "busy"}"#);
        assert!(matches!(read_ending(&folder), JobEnding::Aborted(_)));
    }

    #[test]
    fn a_damaged_id_is_not_taken_for_a_job_that_was_never_submitted() {
        let dir = tempfile::tempdir().unwrap();
        let folder = ResultsFolder::at(dir.path()).unwrap();
        assert_eq!(read_id(&folder).unwrap(), None);
        fs::write(dir.path().join(ID_FILE), "").unwrap();
        assert!(read_id(&folder).is_err());
    }
}
