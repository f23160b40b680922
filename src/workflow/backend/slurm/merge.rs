//! Merging the results of a scenario's Slurm jobs into one set of results.

use std::path::Path;

use anyhow::{Result, ensure};

use super::job::SlurmJob;
use crate::platform::files;
use crate::results::{Fingerprint, ResultsFolder, StoredResults};

/// Writes the runs of all the jobs into the scenario's folder. This can be repeated whenever the
/// jobs have stored more.
pub fn merge_results(jobs: &[SlurmJob], scenario_folder: &ResultsFolder) -> Result<()> {
    let mut merged: Option<StoredResults> = None;
    for job in jobs.iter().filter(|job| job.folder.has_results()) {
        let job_results = job.folder.read()?;
        // The first job provides what all have in common, such as the manifest and the metrics.
        let merged = merged.get_or_insert_with(|| StoredResults {
            runs: Vec::new(),
            ..job_results.clone()
        });
        add_job_results(merged, job, job_results, scenario_folder)?;
    }
    if let Some(merged) = merged {
        scenario_folder.replace(&merged)?;
    }
    Ok(())
}

/// Adds one job's node, fingerprints and runs to `merged`. The job's number goes before each run's
/// id, as in `2.001-baseline`, and the run's folder under that id is a link into the job's folder.
fn add_job_results(
    merged: &mut StoredResults,
    job: &SlurmJob,
    job_results: StoredResults,
    scenario_folder: &ResultsFolder,
) -> Result<()> {
    let provenance = job_results.provenance;
    if let Some(node) = provenance.host {
        merged.provenance.nodes.push((job.case.clone(), node));
    }
    add_fingerprints(&mut merged.provenance.artifacts, provenance.artifacts)?;
    add_fingerprints(&mut merged.provenance.inputs, provenance.inputs)?;

    std::fs::create_dir_all(scenario_folder.run_dir(""))?;
    for mut run in job_results.runs {
        let run_dir_in_job = format!("../jobs/{}/runs/{}", job.number, run.id);
        run.id = format!("{}.{}", job.number, run.id);
        // The superseded runs were dropped when the job's journal was read.
        run.supersedes = Vec::new();
        // The link exists already after an earlier merge, and a report can do without it.
        let link = scenario_folder.run_dir(&run.id);
        let _ = files::symlink(Path::new(&run_dir_in_job), &link);
        merged.runs.push(run);
    }
    Ok(())
}

/// Adds the fingerprints that are not yet in `merged`. Fails if two jobs saw different contents at
/// the same path.
fn add_fingerprints(merged: &mut Vec<Fingerprint>, from_job: Vec<Fingerprint>) -> Result<()> {
    for fingerprint in from_job {
        let has_conflict = merged
            .iter()
            .any(|known| known.path == fingerprint.path && known.sha256 != fingerprint.sha256);
        ensure!(
            !has_conflict,
            "{} was not the same in every job, so their results are not merged",
            fingerprint.path
        );
        if !merged.contains(&fingerprint) {
            merged.push(fingerprint);
        }
    }
    Ok(())
}
