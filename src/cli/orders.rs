//! What one `apply` is to do and where: `apply.json`, from which `--resume` does the rest.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::engine::{self, ApplyAbort, ApplyJob, Event, JobSpec, Observer};
use crate::manifest::{LoadPurpose, Manifest};
use crate::remote::{slurm, ssh};
use crate::results::{FORMAT, ResultsFolder};

const FILE: &str = "apply.json";

#[derive(Serialize, Deserialize)]
pub enum Site {
    Here,
    Ssh(ssh::SshBackend),
    /// With more arguments for `sbatch`.
    Slurm(Vec<String>),
}

impl Site {
    /// What runs elsewhere has another environment, and finds out there what it lacks.
    pub fn purpose(&self) -> LoadPurpose {
        if matches!(self, Self::Here) {
            LoadPurpose::Run
        } else {
            LoadPurpose::Check
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Orders {
    format: u32,
    /// The resolved manifest, if it is a suite.
    suite: Option<String>,
    pub assignments: Vec<JobSpec>,
    pub site: Site,
    /// They are in the results folder, so what is in that is theirs.
    #[serde(skip)]
    pub written: Cell<bool>,
}

impl Orders {
    pub fn new(suite: Option<String>, assignments: Vec<JobSpec>, site: Site) -> Self {
        Self {
            format: FORMAT,
            suite,
            assignments,
            site,
            written: false.into(),
        }
    }

    pub fn read(folder: &ResultsFolder) -> Result<Self> {
        let path = folder.path().join(FILE);
        let above = folder
            .path()
            .parent()
            .filter(|above| !path.exists() && above.join(FILE).exists());
        ensure!(
            above.is_none(),
            "this is one scenario of a suite; resume the suite's folder, which is above it"
        );
        let read = || {
            let orders: serde_json::Value = serde_json::from_slice(&std::fs::read(&path)?)?;
            ensure!(
                orders["format"].as_u64() <= Some(FORMAT.into()),
                "it is from a newer runner; update this one"
            );
            Ok(Self {
                written: true.into(),
                ..serde_json::from_value(orders)?
            })
        };
        read().with_context(|| format!("there is nothing to resume: cannot use {}", path.display()))
    }

    fn write(&self, folder: &ResultsFolder) -> Result<()> {
        if !self.written.get() {
            folder.ensure_unused()?;
            folder.create()?;
            folder.write(FILE, &serde_json::to_string_pretty(self)?)?;
            self.written.set(true);
        }
        Ok(())
    }

    /// Takes back the writing of them, for an `apply` that never began.
    pub fn withdraw(folder: &ResultsFolder) {
        let _ = std::fs::remove_file(folder.path().join(FILE));
    }

    /// `manifests` are those of the assignments.
    pub fn carry_out(
        &self,
        manifests: &[Manifest],
        top: &ResultsFolder,
        observer: &dyn Observer,
    ) -> Result<Option<ApplyAbort>> {
        let folder = |assignment: &JobSpec| {
            assignment
                .member
                .as_ref()
                .map_or(top.clone(), |name| top.subfolder(name))
        };
        let parts: Vec<_> = manifests
            .iter()
            .zip(&self.assignments)
            .map(|(manifest, own)| (manifest, own, folder(own)))
            .collect();
        if self.suite.is_some() || !matches!(self.site, Site::Here) {
            // The last scenario must not turn out to lack something hours from now.
            manifests
                .iter()
                .filter(|_| !self.written.get() && matches!(self.site, Site::Here))
                .try_for_each(engine::check_requirements)?;
            self.assignments
                .iter()
                .try_for_each(|assignment| assignment.read_stored_baseline().map(drop))?;
            self.write(top)?;
            self.suite
                .iter()
                .try_for_each(|suite| top.initialize_suite(suite))?;
        }
        if let Site::Slurm(options) = &self.site {
            return slurm::apply(&parts, options, observer);
        }
        for (manifest, assignment, folder) in &parts {
            assignment
                .member
                .iter()
                .for_each(|name| observer.on_event(Event::Notice(format!("== {name}"))));
            // The remote removes its copy of what is finished.
            let done = folder.path().join(".finished");
            let cut = match &self.site {
                Site::Ssh(_) if done.exists() => None,
                Site::Ssh(target) => target.apply(manifest, assignment, folder, observer)?,
                _ => {
                    let (past, admitted) =
                        (assignment.read_stored_baseline()?, &|| self.write(top));
                    engine::apply(ApplyJob {
                        manifest,
                        spec: assignment,
                        stored_baseline: past,
                        folder,
                        only_case: None,
                        before_first_write: admitted,
                        observer,
                    })?
                }
            };
            match cut {
                None if matches!(self.site, Site::Ssh(_)) => std::fs::write(done, "")?,
                None => {}
                cut => return Ok(cut),
            }
        }
        Ok(None)
    }
}
