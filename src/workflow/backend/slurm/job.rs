//! One Slurm job, seen from the submitting machine: what it measures, and its submission.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::commands;
use super::job_files::{self, INSTRUCTIONS_FILE, JobEnding, JobInstructions, NODE_FILE};
use super::job_id::SlurmJobId;
use crate::engine::JobSpec;
use crate::results::{Case, ResultsFolder, safe_file_name};
use crate::workflow::backend::interface::ScenarioJob;

/// The hidden subcommand that a job runs on its node.
pub const SLURM_JOB_SUBCOMMAND: &str = "__job";

const LOG_FILE: &str = "job.log";

/// The job that measures one case of one scenario.
pub struct SlurmJob<'a> {
    /// The scenario's name with the case, for messages.
    pub title: String,
    pub case: Case,
    /// Counts the scenario's jobs from 1.
    pub number: usize,
    /// `jobs/NUMBER` in the scenario's folder. It holds the results of this case alone.
    pub folder: ResultsFolder,
    spec: &'a JobSpec,
}

impl<'a> SlurmJob<'a> {
    /// A job for each case of the scenario.
    pub fn one_per_case(scenario_job: &ScenarioJob<'a>) -> Vec<Self> {
        let scenario = &scenario_job.manifest.scenario;
        let name = scenario_job.spec.member.as_ref().unwrap_or(&scenario.name);
        let mut jobs = Vec::new();
        for (number, case) in (1..).zip(scenario.cases()) {
            jobs.push(Self {
                title: case.qualify(name),
                case,
                number,
                folder: scenario_job.folder.subfolder(&format!("jobs/{number}")),
                spec: scenario_job.spec,
            });
        }
        jobs
    }

    /// Slurm's id for the latest submission of this job, if there was one.
    pub fn last_id(&self) -> Result<Option<SlurmJobId>> {
        job_files::read_id(&self.folder)
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.path().join(LOG_FILE)
    }

    pub fn ending(&self) -> JobEnding {
        job_files::read_ending(&self.folder)
    }

    /// Writes the job's instructions and submits it. Returns Slurm's id for it.
    pub fn submit(&self, user_arguments: &[String]) -> Result<SlurmJobId> {
        let arguments = self.sbatch_arguments(user_arguments)?;
        self.folder.create()?;
        // An ending that is there already belongs to an earlier submission.
        job_files::remove_ending(&self.folder);
        let instructions = JobInstructions(self.spec.clone(), self.number - 1);
        self.folder
            .write(INSTRUCTIONS_FILE, &serde_json::to_string(&instructions)?)?;

        let id = commands::sbatch(&arguments, &self.batch_script()?)?;
        job_files::write_id(&self.folder, &id)?;
        Ok(id)
    }

    /// The script that starts this same executable on the node.
    fn batch_script(&self) -> Result<String> {
        let runner = std::env::current_exe()?;
        let command = shlex::try_join([
            runner.to_str().unwrap_or_default(),
            SLURM_JOB_SUBCOMMAND,
            self.folder.path().to_str().unwrap_or_default(),
        ])?;
        Ok(format!("#!/bin/sh\nexec {command}\n"))
    }

    /// The user's arguments, followed by ours so that ours take precedence.
    fn sbatch_arguments(&self, user_arguments: &[String]) -> Result<Vec<String>> {
        // In a file name, `sbatch` takes a single `%` for the start of a placeholder.
        let log_path = self.log_path().display().to_string().replace('%', "%%");
        let mut arguments = user_arguments.to_vec();
        arguments.extend([
            "--parsable".into(),
            "--exclusive".into(),
            "--nodes=1".into(),
            "--no-requeue".into(),
            "--open-mode=append".into(),
            format!("--job-name=runner-{}", safe_file_name(&self.title)),
            format!("--output={log_path}"),
        ]);
        // Further runs must be made on the node that made the earlier ones.
        if let Ok(node) = fs::read_to_string(self.folder.path().join(NODE_FILE))
            && self.folder.has_results()
        {
            arguments.push(format!("--nodelist={node}"));
            if let Some(cluster) = self.last_id()?.and_then(|id| id.cluster) {
                arguments.push(format!("--clusters={cluster}"));
            }
        }
        Ok(arguments)
    }
}
