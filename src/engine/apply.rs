//! `apply`: prepares the host and the results folder, and then runs the rounds.

use anyhow::{Context, Result, ensure};

use super::apply_abort::{ApplyAbort, Interrupted};
use super::event::{Event, Observer};
use super::fingerprint::Fingerprints;
use super::host_lock::acquire_host_lock;
use super::job_spec::JobSpec;
use super::provenance::{current_provenance, ensure_same_setup};
use super::recovery::{Watchdog, recover};
use super::requirements::check_host;
use super::rounds::{ArmCaseSelection, run_rounds};
use super::run::{ApplyContext, BetweenRuns};
use super::withheld_variables::WithheldVariables;
use crate::analysis;
use crate::manifest::Manifest;
use crate::platform;
use crate::process::wait;
use crate::results::StoredBaseline;
use crate::results::{Provenance, ResultsFolder, StoredResults};

/// What to measure, and where to store the results.
pub struct ApplyJob<'a> {
    pub manifest: &'a Manifest,
    pub spec: &'a JobSpec,
    pub stored_baseline: Option<StoredBaseline>,
    /// If the folder holds results already, the `apply` resumes them.
    pub folder: &'a ResultsFolder,
    /// The index of the only case to run, where each case is a job of its own.
    pub only_case: Option<usize>,
    /// Called once the host has passed its checks, before anything is written to `folder`.
    pub before_first_write: &'a dyn Fn() -> Result<()>,
    pub observer: &'a dyn Observer,
}

/// Fails if this host lacks what the scenario needs.
pub fn check_requirements(manifest: &Manifest) -> Result<()> {
    check_host(manifest)?;
    Ok(())
}

/// Performs the scenario's runs and stores them.
///
/// An error means that nothing was run. `Ok(Some(_))` says why some planned runs did not take
/// place.
pub fn apply(job: ApplyJob) -> Result<Option<ApplyAbort>> {
    let ApplyJob {
        manifest,
        spec,
        folder,
        observer,
        ..
    } = job;
    // Check the requirements before waiting for the host lock, so that a scenario that can never
    // run fails at once. Existing results may have a pending teardown, which has to run first.
    if !folder.has_results() {
        folder.ensure_no_orphaned_runs()?;
        check_requirements(manifest)?;
    }
    let host_lock = acquire_host_lock(manifest.scenario.preflight.wait, observer)?;
    let mut watchdog = None;
    if host_lock.abort.is_none() {
        let started = Watchdog::start(&host_lock.file);
        // The `apply` that held the lock may have been killed while we waited.
        let state = started.as_ref().ok().map(Watchdog::state);
        if let Err(abort) = recover(state, std::slice::from_ref(folder), observer) {
            return Ok(Some(abort));
        }
        watchdog = Some(started.context("cannot set up a temporary folder")?);
    }

    let selection = ArmCaseSelection::new(manifest, check_host(manifest)?, job.only_case);
    let mut fingerprints = Fingerprints::take(manifest, selection.to_measure(), observer)?;
    ensure!(!wait::interrupted(), Interrupted);

    let capabilities = platform::capabilities(spec.unprivileged);
    let provenance = current_provenance(manifest, spec, &fingerprints, &capabilities);
    (job.before_first_write)()?;
    if folder.has_results() {
        ensure_same_setup(folder.read()?, provenance.clone())?;
    } else {
        initialize_results(folder, spec, &provenance, job.stored_baseline)?;
    }
    // The folder is initialized even without the lock, so that the `apply` can be resumed later.
    let Some(watchdog) = watchdog else {
        return Ok(host_lock.abort);
    };

    if let Some(withheld) = WithheldVariables::of(&manifest.scenario) {
        observer.on_event(Event::Notice(format!("note: {withheld}")));
    }
    let _keep_awake = platform::keep_awake();
    let context = ApplyContext {
        manifest,
        folder,
        observer,
        capabilities,
        metrics: provenance.metrics,
        state: watchdog.state(),
        profiling: spec.profiling,
        resolved_manifest: &spec.scenario,
        host_name: provenance.host.and_then(|host| host.name),
        results_started: folder.read_provenance()?.started,
        between_runs: BetweenRuns::default(),
    };
    Ok(run_rounds(&context, &selection, &mut fingerprints).err())
}

/// Writes results that have no runs yet.
fn initialize_results(
    folder: &ResultsFolder,
    spec: &JobSpec,
    provenance: &Provenance,
    stored_baseline: Option<StoredBaseline>,
) -> Result<()> {
    let mut results = StoredResults {
        scenario: spec.scenario.clone(),
        provenance: provenance.clone(),
        runs: Vec::new(),
        reference: None,
    };
    results.reference =
        stored_baseline.map(|baseline| analysis::select_baseline(baseline, &results));
    folder.initialize(&results)
}
