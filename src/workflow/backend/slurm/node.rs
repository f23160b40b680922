//! What a Slurm job does on its compute node: it measures one case, and records how that ended.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::job_files::{self, INSTRUCTIONS_FILE, JobInstructions, MAX_FILE_DELAY, NODE_FILE};
use crate::engine::{self, ApplyAbort, ApplyJob, Interrupted, JobSpec, Observer};
use crate::manifest::LoadPurpose;
use crate::platform::Moment;
use crate::process::wait;
use crate::results::ResultsFolder;

const ID_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Carries out the instructions in the job's folder. An error in measuring is recorded there for
/// the submitting machine to report, and is not returned.
pub fn run_slurm_job(job_dir: &Path, observer: &dyn Observer) -> Result<()> {
    let folder = ResultsFolder::at(job_dir)?;
    wait_until_recorded(&folder)?;
    let instructions = fs::read(folder.path().join(INSTRUCTIONS_FILE))
        .with_context(|| format!("this node cannot read {}", folder.path().display()))?;
    let JobInstructions(spec, case_index) = serde_json::from_slice(&instructions)?;

    let measured = measure_case(&spec, case_index, &folder, observer);
    let abort = measured.unwrap_or_else(|error| Some(error.into()));
    job_files::write_ending(&folder, abort.map(ApplyAbort::redacted))
}

/// Waits until the folder names this job as its own.
///
/// Slurm may accept a job whose id is never recorded, because `sbatch` timed out or the submitting
/// runner was killed. `--resume` then submits another job, so this one must leave the folder alone.
fn wait_until_recorded(folder: &ResultsFolder) -> Result<()> {
    let own_number: u32 = std::env::var("SLURM_JOB_ID")
        .context("SLURM_JOB_ID is not set")?
        .parse()?;
    let deadline = Moment::now() + MAX_FILE_DELAY;
    loop {
        let recorded = job_files::read_id(folder);
        if matches!(&recorded, Ok(Some(id)) if id.number == own_number) {
            return Ok(());
        }
        ensure!(!wait::interrupted(), Interrupted);
        if Moment::now() > deadline {
            let path = folder.path().display();
            match recorded? {
                Some(id) => bail!("job {own_number} measures nothing: {path} belongs to job {id}"),
                None => bail!("job {own_number} measures nothing: this node sees no id in {path}"),
            }
        }
        wait::until_true(Some(Moment::now() + ID_POLL_INTERVAL), wait::interrupted);
    }
}

fn measure_case(
    spec: &JobSpec,
    case_index: usize,
    folder: &ResultsFolder,
    observer: &dyn Observer,
) -> Result<Option<ApplyAbort>> {
    if let Err(abort) = engine::recover_first(Some(folder), observer) {
        return Ok(Some(abort));
    }
    engine::apply(ApplyJob {
        manifest: &spec.manifest(LoadPurpose::Run)?,
        spec,
        stored_baseline: spec.read_stored_baseline()?,
        folder,
        only_case: Some(case_index),
        before_first_write: &|| record_node_name(folder),
        observer,
    })
}

/// Notes which node this is, so that a resumed job can ask for the same one.
fn record_node_name(folder: &ResultsFolder) -> Result<()> {
    if let Ok(node) = std::env::var("SLURMD_NODENAME") {
        folder.write(NODE_FILE, &node)?;
    }
    Ok(())
}
