//! The stages of one run, in order:
//! fresh home → services → prepare → launch → ready → setup → phases → stop → teardown.

use std::fs;

use anyhow::Result;

use super::abort::RunAbort;
use super::affinity::AffinityGuard;
use super::app::run_app;
use super::context::{ApplyContext, ROOT_CAUSE_DELAY, RunContext, RunIdentity};
use super::measurements::RunMeasurements;
use super::pending_teardown::{PENDING_TEARDOWN_FILE, PendingTeardown};
use super::record::FinishedRun;
use super::services::Services;
use super::stage::RunStage;
use super::teardown::Teardown;
use super::teardown_error::TeardownError;
use crate::engine::deadlines::wait_for;
use crate::platform::{self, Moment, process_control};
use crate::process::wait::{self, lock};
use crate::process::{LogFileError, launch_log};
use crate::step::StepContext;

/// Performs one run. An error is a problem of this host, such as a full disk. Whatever goes wrong
/// with the app, the measurement or the teardown is part of the finished run.
pub fn perform_run(apply: &ApplyContext, identity: &RunIdentity) -> Result<FinishedRun> {
    launch_log::clear();
    // If a keeper is killed, its processes become our children, so that we can still end them.
    platform::set_subreaper(true);
    let finished = perform_stages(apply, identity);
    platform::set_subreaper(false);
    process_control::reap_orphans_if_init();
    finished
}

fn perform_stages(apply: &ApplyContext, identity: &RunIdentity) -> Result<FinishedRun> {
    let mut finished = FinishedRun::starting_now(identity);
    let run = RunContext::create(apply, identity)?;
    let mut context = run.initial_step_context(identity, &apply.manifest.ports)?;
    let mut services = Services::new(&run, &context.log_streams);
    let mut measurements = RunMeasurements::default();
    let affinity_guard = match run.pinning {
        Some(pinning) => AffinityGuard::avoid(pinning, &mut measurements),
        None => None,
    };

    let mut pending_teardown = None;
    let mut outcome = services.prepare_home_and_start(&run, &mut context);
    if outcome.is_ok() {
        // The next stage is `prepare`, which is the first that may disturb production.
        pending_teardown = save_pending_teardown(apply, &context, &services)?;
        let capabilities = &apply.capabilities;
        outcome = run_app(
            &run,
            capabilities,
            &context,
            &services.exports,
            &mut measurements,
        );
    }
    // What the steps of an unfinished phase measured belongs to no window.
    run.step_runner.discard_readings();
    // Dropping these trees kills whatever `exec` steps left running.
    lock(&context.background_trees).clear();
    // Production must not be restarted with the runner's restricted CPU affinity.
    drop(affinity_guard);
    let may_be_cut_short = match &outcome {
        Ok(()) => run.scenario.runs_to_exit(),
        Err(abort) => matches!(abort, RunAbort::Failed(_)),
    };
    if may_be_cut_short && is_interrupted_soon() {
        outcome = Err(RunAbort::Interrupted);
    }

    for note in services.log_notes() {
        measurements.add_note(note);
    }
    if let Some(note) = LogFileError::of_full_log(&context.log_path) {
        measurements.add_note(note);
    }
    match pending_teardown {
        Some(pending) => {
            finished.teardown_error = run_teardown(apply, &run, pending, services).err()
        }
        None => services.stop(),
    }

    measurements.add_step_readings(&run.step_runner);
    if let Err(error) = run.observation_log.finish() {
        measurements.add_note(error);
    }
    let scope = &identity.arm_case.scope;
    finished.complete_record(&run, &apply.metrics, scope, measurements, outcome);
    Ok(finished)
}

/// Records that a teardown is due, if the scenario has one.
fn save_pending_teardown(
    apply: &ApplyContext,
    context: &StepContext,
    services: &Services,
) -> Result<Option<PendingTeardown>> {
    let scenario = &apply.manifest.scenario;
    if scenario.teardown.is_empty() {
        return Ok(None);
    }
    let pending = PendingTeardown {
        scope: context.scope.clone(),
        exports: services.exports.clone(),
        log_path: context.log_path.clone(),
        manifest: Some(apply.resolved_manifest.into()),
        host: apply.host_name.clone(),
        id: Some(fastrand::u64(..)),
        results_started: apply.results_started,
        template_env: PendingTeardown::read_template_env(scenario, apply.resolved_manifest),
    };
    pending.save(apply.folder, apply.state)?;
    Ok(Some(pending))
}

/// Waits a moment for an interrupt. When a whole job is ended, the app is signalled along with the
/// runner and may end first. That is neither a failure nor, if it exits with 0, a fast run.
fn is_interrupted_soon() -> bool {
    wait_for(Some(Moment::now() + ROOT_CAUSE_DELAY), wait::interrupted)
}

fn run_teardown(
    apply: &ApplyContext,
    run: &RunContext,
    pending: PendingTeardown,
    services: Services,
) -> Result<(), TeardownError> {
    run.enter_stage(RunStage::Teardown, None);
    // If the results have been moved or deleted, the copy on the host is the only record we know of.
    let are_results_in_place = pending.are_results_in_place();
    let record = if are_results_in_place {
        apply.folder.path().join(PENDING_TEARDOWN_FILE)
    } else {
        apply.state.teardown_path()
    };
    let teardown = Teardown {
        scenario: run.scenario,
        pending,
        record: &record,
        temp_dir: Some(apply.state.temp_dir()),
        observer: run.observer,
    };
    let result = teardown.run_and_stop_services(&run.step_runner, services);
    if result.is_ok() {
        let _ = fs::remove_file(&record);
    }
    // A failure is reported, and then holds up only these results. But nobody reads the output of
    // a job that was cancelled, so its teardown is left for the next `apply` on this host.
    if result.is_ok() || (are_results_in_place && !wait::interrupted()) {
        let _ = fs::remove_file(apply.state.teardown_path());
    }
    result
}
