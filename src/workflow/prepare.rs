//! The first part of an `apply`: loading the manifests and choosing the results folder, for a new
//! request or a resumed one.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::backend::BackendConfig;
use super::build::ArmBuilds;
use super::load::LoadedScenarios;
use super::record::ApplyRecord;
use super::request::{ApplyRequest, NewApply, ResumedApply};
use super::smoke::as_smoke_test;
use crate::engine::{JobSpec, Observer};
use crate::manifest::{Manifest, Scenario};
use crate::results::ResultsFolder;

/// Where the results folder comes from, which decides how it is cleaned up if nothing is measured.
#[derive(Clone, Copy, PartialEq)]
pub enum FolderOrigin {
    /// The request named a new or empty folder.
    Named,
    /// The request named none, so `results/NAME-TIME` was created.
    Generated,
    /// It holds an earlier `apply`, which is being resumed.
    Resumed,
}

/// A request that has been loaded and checked. Nothing has been written to its folder yet.
pub struct PreparedApply {
    /// The results folder as the user would type it, so possibly a relative path.
    pub results_dir: PathBuf,
    pub folder_origin: FolderOrigin,
    pub record: ApplyRecord,
    /// The manifest of each of the record's specs.
    pub manifests: Vec<Manifest>,
}

/// Also makes the builds that a new request needs.
pub fn prepare(request: ApplyRequest, observer: &dyn Observer) -> Result<PreparedApply> {
    match request {
        ApplyRequest::New(request) => prepare_new(request, observer),
        ApplyRequest::Resume(request) => prepare_resumed(request),
    }
}

fn prepare_new(request: NewApply, observer: &dyn Observer) -> Result<PreparedApply> {
    let purpose = request.backend.as_backend().load_purpose();
    let loaded = request.selection.load(purpose)?;
    if !request.allow_disruptive {
        for (_, manifest) in loaded.scenarios() {
            refuse_disruptive(&manifest.scenario)?;
        }
        refuse_disruptive(&loaded.root.scenario)?;
    }
    if let Some(dir) = &request.results_dir {
        ResultsFolder::at(dir)?.ensure_unused()?;
    }
    let loaded = loaded.map_scenarios(|name_in_suite, manifest| {
        let builds = ArmBuilds {
            against: request.selection.against.as_deref(),
            given_arms: request.selection.given_arms(name_in_suite),
            use_relative_paths: matches!(request.backend, BackendConfig::Ssh(_)),
            purpose,
        };
        let built = builds.build_all(manifest, observer)?;
        if request.smoke {
            return as_smoke_test(&built, purpose);
        }
        Ok(built)
    })?;
    let specs = job_specs(&request, &loaded)?;
    let suite = if loaded.is_suite() {
        Some(loaded.root.resolved()?)
    } else {
        None
    };

    let folder_origin = match request.results_dir {
        Some(_) => FolderOrigin::Named,
        None => FolderOrigin::Generated,
    };
    let results_dir = match request.results_dir {
        Some(dir) => dir,
        None => ResultsFolder::create_default(&loaded.root.scenario.name)?,
    };
    Ok(PreparedApply {
        results_dir,
        folder_origin,
        record: ApplyRecord::new(suite, specs, request.backend),
        manifests: loaded.into_manifests(),
    })
}

/// Fails if a scenario or a suite is marked as `disruptive`.
pub fn refuse_disruptive(scenario: &Scenario) -> Result<()> {
    if let Some(effect) = &scenario.disruptive {
        bail!("this scenario is disruptive: {effect}\nPass --allow-disruptive to run it.");
    }
    Ok(())
}

fn job_specs(request: &NewApply, loaded: &LoadedScenarios) -> Result<Vec<JobSpec>> {
    let mut specs = Vec::new();
    for (name_in_suite, manifest) in loaded.scenarios() {
        specs.push(JobSpec {
            member: name_in_suite.map(String::from),
            baseline: request.selection.baseline_path(name_in_suite, manifest)?,
            unprivileged: request.unprivileged,
            smoke: request.smoke,
            ..JobSpec::new(manifest, request.commit.clone())?
        });
    }
    Ok(specs)
}

fn prepare_resumed(request: ResumedApply) -> Result<PreparedApply> {
    let record = ApplyRecord::read(&ResultsFolder::at(&request.results_dir)?)?;
    if let Some(expected) = &request.expected_backend {
        ensure!(
            expected.is_same_place(&record.backend),
            "these results were started on a different host or backend, and can only be resumed there"
        );
    }
    if !request.allow_disruptive {
        let scenarios = record.specs.iter().map(|spec| &spec.scenario);
        for resolved in scenarios.chain(&record.suite) {
            refuse_disruptive(&Scenario::from_resolved(resolved)?)?;
        }
    }
    let purpose = record.backend.as_backend().load_purpose();
    let mut manifests = Vec::new();
    for spec in &record.specs {
        manifests.push(spec.manifest(purpose)?);
    }
    Ok(PreparedApply {
        results_dir: request.results_dir,
        folder_origin: FolderOrigin::Resumed,
        record,
        manifests,
    })
}
