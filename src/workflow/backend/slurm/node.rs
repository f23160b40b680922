//! What a Slurm job does on its compute node: it measures one case, and records how that ended.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::job::{ENDING_FILE, INSTRUCTIONS_FILE, JobInstructions, NODE_FILE};
use crate::engine::{self, ApplyAbort, ApplyJob, JobSpec, Observer};
use crate::manifest::LoadPurpose;
use crate::results::ResultsFolder;

/// Carries out the instructions in the job's folder. An error in measuring is recorded there for
/// the submitting machine to report, and is not returned.
pub fn run_slurm_job(job_dir: &Path, observer: &dyn Observer) -> Result<()> {
    let folder = ResultsFolder::at(job_dir)?;
    let instructions = fs::read(folder.path().join(INSTRUCTIONS_FILE))
        .with_context(|| format!("this node cannot read {}", folder.path().display()))?;
    let JobInstructions(spec, case_index) = serde_json::from_slice(&instructions)?;

    let measured = measure_case(&spec, case_index, &folder, observer);
    let abort = measured.unwrap_or_else(|error| Some(error.into()));
    folder.write(
        ENDING_FILE,
        &serde_json::to_string(&abort.map(ApplyAbort::redacted))?,
    )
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
