//! One Slurm job, seen from the submitting machine: the files in its folder, and its submission.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::commands;
use crate::engine::{ApplyAbort, JobSpec};
use crate::results::{Case, ResultsFolder, safe_file_name};
use crate::workflow::backend::interface::ScenarioJob;

/// The hidden subcommand that a job runs on its node.
pub const SLURM_JOB_SUBCOMMAND: &str = "__job";

/// Holds the [`JobInstructions`].
pub const INSTRUCTIONS_FILE: &str = "job.json";
/// Holds the name of the node on which the job measures.
pub const NODE_FILE: &str = "node";
/// Holds what the engine returned, as an `Option<ApplyAbort>`. The job writes it last.
pub const ENDING_FILE: &str = "ending.json";
/// Holds Slurm's id for the latest submission.
const ID_FILE: &str = "job-id";
const LOG_FILE: &str = "job.log";

/// What a job is to measure: a scenario, and the index of one of its cases.
#[derive(Serialize, Deserialize)]
pub struct JobInstructions(pub JobSpec, pub usize);

/// How a job ended, according to its [`ENDING_FILE`].
pub enum JobEnding {
    /// Every planned run took place.
    Finished,
    Aborted(ApplyAbort),
    /// The job has not ended yet, or was killed before it could say how.
    Unknown,
}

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

    fn read_file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.path().join(name)).ok()
    }

    /// Slurm's id for the latest submission of this job, if there was one.
    pub fn last_id(&self) -> Option<String> {
        self.read_file(ID_FILE)
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.path().join(LOG_FILE)
    }

    pub fn stored_run_count(&self) -> usize {
        self.read_file("runs.jsonl")
            .map_or(0, |journal| journal.lines().count())
    }

    pub fn ending(&self) -> JobEnding {
        let Some(json) = self.read_file(ENDING_FILE) else {
            return JobEnding::Unknown;
        };
        match serde_json::from_str(&json) {
            Ok(None) => JobEnding::Finished,
            Ok(Some(abort)) => JobEnding::Aborted(abort),
            Err(_) => JobEnding::Unknown,
        }
    }

    /// Writes the job's instructions and submits it. Returns Slurm's id for it.
    pub fn submit(&self, user_arguments: &[String]) -> Result<String> {
        self.folder.create()?;
        // An ending that is there already belongs to an earlier submission.
        let _ = fs::remove_file(self.folder.path().join(ENDING_FILE));
        let instructions = JobInstructions(self.spec.clone(), self.number - 1);
        self.folder
            .write(INSTRUCTIONS_FILE, &serde_json::to_string(&instructions)?)?;

        let script = self.batch_script()?;
        let id = commands::sbatch(&self.sbatch_arguments(user_arguments), &script)?;
        self.folder.write(ID_FILE, &id)?;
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
    fn sbatch_arguments(&self, user_arguments: &[String]) -> Vec<String> {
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
        if let Some(node) = self.read_file(NODE_FILE)
            && self.folder.has_results()
        {
            arguments.push(format!("--nodelist={node}"));
        }
        arguments
    }
}

/// A job that Slurm has accepted.
pub struct SubmittedJob<'a> {
    pub id: String,
    pub job: &'a SlurmJob<'a>,
}
