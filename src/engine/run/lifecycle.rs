//! The stages of one run, in order:
//! fresh home → services → prepare → launch → ready → setup → phases → stop → teardown.

use anyhow::Result;

use super::abort::{RunAbort, RunFailure};
use super::affinity::AffinityGuard;
use super::app::run_app;
use super::context::{ApplyContext, ROOT_CAUSE_DELAY, RunContext, RunIdentity};
use super::home::HomeFileError;
use super::measurements::RunMeasurements;
use super::record::FinishedRun;
use super::services::Services;
use super::stage::RunStage;
use super::teardown::{PendingTeardown, TeardownError};
use crate::engine::deadlines::wait_for;
use crate::platform::{self, Moment};
use crate::process::wait::{self, lock};
use crate::step::{Dependency, StepContext};

/// Performs one run. An error is a problem of this host, such as a full disk. Whatever goes wrong
/// with the app, the measurement or the teardown is part of the finished run.
pub fn perform_run(apply: &ApplyContext, identity: &RunIdentity) -> Result<FinishedRun> {
    let mut finished = FinishedRun::starting_now(identity);
    let run = RunContext::create(apply, identity)?;
    let mut context = run.initial_step_context(identity)?;
    let mut services = Services::new(&run, &context.log_streams);
    let mut measurements = RunMeasurements::default();

    // If a keeper is killed, its processes become our children, so that we can still end them.
    platform::set_subreaper(true);
    let affinity_guard = match run.pinning {
        Some(pinning) => AffinityGuard::avoid(pinning, &mut measurements),
        None => None,
    };

    let mut pending_teardown = None;
    let mut outcome = prepare_home(&run, &mut context, &mut services);
    if outcome.is_ok() {
        // The next stage is `prepare`, which is the first that may disturb production.
        pending_teardown = save_pending_teardown(&run, &context, &services)?;
        outcome = run_app(&run, &context, &services.exports, &mut measurements);
    }
    // What the steps of an unfinished phase measured belongs to no window.
    run.step_runner.discard_readings();
    // Dropping these trees kills whatever `exec` steps left running.
    lock(&context.background_trees).clear();
    // Production must not be restarted with the runner's restricted CPU affinity.
    drop(affinity_guard);
    if matches!(outcome, Err(RunAbort::Failed(_))) && is_interrupted_soon() {
        outcome = Err(RunAbort::Interrupted);
    }

    if let Some(pending_teardown) = pending_teardown {
        finished.teardown_error = run_teardown(&run, pending_teardown).err();
    }
    services.stop();
    platform::set_subreaper(false);

    measurements.add_step_readings(&run.step_runner);
    if let Err(error) = run.observation_log.finish() {
        measurements.add_note(error);
    }
    finished.complete_record(&run, &identity.arm_case.scope, measurements, outcome);
    Ok(finished)
}

/// Puts the scenario's files into the fresh home, and starts the services.
///
/// A service may need a file, and a file may need what a service exports. So each file is tried
/// before the services start, and again afterwards if its template could not be rendered.
fn prepare_home<'a>(
    run: &RunContext<'a>,
    context: &mut StepContext,
    services: &mut Services<'a>,
) -> Result<(), RunAbort> {
    let mut postponed_files = Vec::new();
    for (name, file) in &run.scenario.files {
        match run.home.add_file(name, file, &context.scope) {
            Ok(()) => {}
            Err(HomeFileError::Template(_)) => postponed_files.push((name, file)),
            Err(error) => return Err(RunFailure::HomeFile(error).into()),
        }
    }
    run.subscribe_steps(context, |dependency| {
        matches!(dependency, Dependency::Service(_))
    })?;
    services.start_all(run, context)?;
    for (name, file) in postponed_files {
        run.home
            .add_file(name, file, &context.scope)
            .map_err(RunFailure::HomeFile)?;
    }
    Ok(())
}

/// Records in the results folder that a teardown is due, if the scenario has one.
fn save_pending_teardown(
    run: &RunContext,
    context: &StepContext,
    services: &Services,
) -> Result<Option<PendingTeardown>> {
    if run.scenario.teardown.is_empty() {
        return Ok(None);
    }
    let pending = PendingTeardown {
        scope: context.scope.clone(),
        exports: services.exports.clone(),
        log_path: context.log_path.clone(),
    };
    pending.save(run.apply.folder)?;
    Ok(Some(pending))
}

/// Waits a moment for an interrupt. When a whole job is ended, the app is signalled along with the
/// runner and may die first. That is not the app's failure.
fn is_interrupted_soon() -> bool {
    wait_for(Some(Moment::now() + ROOT_CAUSE_DELAY), wait::interrupted)
}

fn run_teardown(run: &RunContext, pending: PendingTeardown) -> Result<(), TeardownError> {
    run.enter_stage(RunStage::Teardown, None);
    // What teardown starts has to outlive us, so we must not adopt it and end it as an orphan.
    platform::set_subreaper(false);
    let result = pending.run(&run.scenario.teardown, run.apply.folder, &run.step_runner);
    platform::set_subreaper(true);
    result
}
