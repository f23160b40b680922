//! One job: its folder, its submission, and what it does on its node.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::engine::{self, ApplyAbort, JobSpec, Observer};
use crate::manifest::{LoadPurpose, Manifest};
use crate::results::{Case, ResultsFolder, safe_file_name};

pub const SUBCOMMAND: &str = "__job";
const ORDER: &str = "job.json";
const ID: &str = "job-id";
const NODE: &str = "node";
const ENDING: &str = "ending.json";

pub struct Job<'a> {
    pub title: String,
    pub case: Case,
    /// From 0.
    pub index: usize,
    /// It holds the case's own results.
    pub folder: ResultsFolder,
    assignment: &'a JobSpec,
}

impl<'a> Job<'a> {
    pub fn all(manifest: &Manifest, assignment: &'a JobSpec, results: &ResultsFolder) -> Vec<Self> {
        let name = assignment
            .member
            .as_ref()
            .unwrap_or(&manifest.scenario.name);
        let job = |(index, case): (usize, Case)| Self {
            title: case.qualify(name),
            case,
            index,
            folder: results.subfolder(&format!("jobs/{}", index + 1)),
            assignment,
        };
        manifest
            .scenario
            .cases()
            .into_iter()
            .enumerate()
            .map(job)
            .collect()
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.path().join(name)).ok()
    }

    pub fn id(&self) -> Option<String> {
        self.read(ID)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.path().join("job.log")
    }

    pub fn runs_stored(&self) -> usize {
        self.read("runs.jsonl")
            .map_or(0, |journal| journal.lines().count())
    }

    /// What the engine returned. `None` if it never did.
    pub fn ending(&self) -> Option<Option<ApplyAbort>> {
        serde_json::from_str(&self.read(ENDING)?).ok()
    }

    /// Returns the job's id.
    pub fn submit(&self, options: &[String]) -> Result<String> {
        self.folder.create()?;
        let _ = fs::remove_file(self.folder.path().join(ENDING));
        self.folder.write(
            ORDER,
            &serde_json::to_string(&(self.assignment, self.index))?,
        )?;
        let words = [
            std::env::current_exe()?,
            SUBCOMMAND.into(),
            self.folder.path().into(),
        ];
        let command = shlex::try_join(words.iter().map(|word| word.to_str().unwrap_or_default()))?;
        let mut arguments = options.to_vec();
        arguments.extend(
            [
                "--parsable",
                "--exclusive",
                "--nodes=1",
                "--no-requeue",
                "--open-mode=append",
            ]
            .map(String::from),
        );
        arguments.push(format!("--job-name=runner-{}", safe_file_name(&self.title)));
        arguments.push(format!(
            "--output={}",
            self.log().display().to_string().replace('%', "%%")
        ));
        // Runs are added on the node that made the earlier ones.
        arguments.extend(
            self.read(NODE)
                .filter(|_| self.folder.has_results())
                .map(|node| format!("--nodelist={node}")),
        );
        let answer = super::call(
            "sbatch",
            &arguments,
            &format!("#!/bin/sh\nexec {command}\n"),
        )?;
        let id = answer
            .lines()
            .last()
            .and_then(|line| line.split(';').next())
            .context("sbatch gave no job id")?;
        self.folder.write(ID, id)?;
        Ok(id.into())
    }
}

pub fn serve(folder: &Path, observer: &dyn Observer) -> Result<()> {
    let folder = &ResultsFolder::at(folder)?;
    let order = fs::read(folder.path().join(ORDER))
        .with_context(|| format!("this node cannot read {}", folder.path().display()))?;
    let (assignment, case): (JobSpec, usize) = serde_json::from_slice(&order)?;
    let admitted = &|| {
        std::env::var("SLURMD_NODENAME")
            .iter()
            .try_for_each(|node| folder.write(NODE, node))
    };
    let cut = assignment.manifest(LoadPurpose::Run).and_then(|manifest| {
        let (manifest, assignment, past) =
            (&manifest, &assignment, assignment.read_stored_baseline()?);
        engine::apply(engine::ApplyJob {
            manifest,
            spec: assignment,
            stored_baseline: past,
            folder,
            only_case: Some(case),
            before_first_write: admitted,
            observer,
        })
    });
    folder.write(
        ENDING,
        &serde_json::to_string(&cut.unwrap_or_else(|error| Some(error.into())))?,
    )
}
