//! The stages of one run, in order:
//! fresh home → services → prepare → launch → ready → setup → phases → stop → teardown.
//!
//! Runs that are together each go through the stages up to the stop on a thread of their own. Their
//! teardowns follow one after another, once every app has stopped.

use std::fs;
use std::time::Duration;

use anyhow::Result;

use super::abort::{RunAbort, RunExclusion};
use super::affinity::AffinityGuard;
use super::app::run_app;
use super::context::{
    ApplyContext, Ports, ROOT_CAUSE_DELAY, RunContext, RunIdentity, find_free_ports,
};
use super::keychain::create_keychain;
use super::lockstep::{LeaveOnDrop, Lockstep};
use super::measurements::RunMeasurements;
use super::pending_teardown::PendingTeardown;
use super::record::FinishedRun;
use super::services::Services;
use super::shared_readings::remove_saturated;
use super::stage::RunStage;
use super::teardown::Teardown;
use super::teardown_error::TeardownError;
use crate::engine::deadlines::wait_for;
use crate::engine::teardown_slot::TeardownSlot;
use crate::manifest::ArmCase;
use crate::platform::{self, Moment, process_control};
use crate::process::wait::{self, lock};
use crate::process::{LogFileError, launch_log};
use crate::step::StepContext;

/// Performs the runs at the same time, and launches them in their order. An error is a problem of
/// this host, such as a full disk. Whatever goes wrong with an app, the measurement or a teardown is
/// part of the finished run.
pub fn perform_runs(apply: &ApplyContext, identities: &[RunIdentity]) -> Result<Vec<FinishedRun>> {
    launch_log::clear();
    // If a keeper is killed, its processes become our children, so that we can still end them.
    platform::set_subreaper(true);
    let finished = perform_stages(apply, identities);
    platform::set_subreaper(false);
    process_control::reap_orphans_if_init();
    finished
}

fn perform_stages(apply: &ApplyContext, identities: &[RunIdentity]) -> Result<Vec<FinishedRun>> {
    let locksteps = Lockstep::group(identities.len());
    let ports = find_free_ports(&apply.manifest.ports, identities.len())?;
    let mut runs = Vec::new();
    for ((identity, lockstep), ports) in identities.iter().zip(locksteps).zip(ports) {
        runs.push(RunInProgress::create(apply, identity, lockstep, ports)?);
    }
    std::thread::scope(|threads| {
        let mut runs = runs.iter_mut();
        let first = runs.next();
        for run in runs {
            threads.spawn(|| run.run_until_stopped(apply));
        }
        if let Some(first) = first {
            first.run_until_stopped(apply);
        }
    });
    exclude_all_if_any(&mut runs);
    let pinnings: Vec<_> = runs
        .iter()
        .filter_map(|run| run.run.pinning.clone())
        .collect();
    let mut measurements: Vec<_> = runs.iter_mut().map(|run| &mut run.measurements).collect();
    remove_saturated(&apply.metrics, &pinnings, &mut measurements);

    let host_error = runs.iter_mut().find_map(|run| run.host_error.take());
    let finished: Vec<_> = runs.into_iter().map(|run| run.finish(apply)).collect();
    match host_error {
        // That production is down matters more.
        Some(error) if finished.iter().all(|run| run.teardown_error.is_none()) => Err(error),
        _ => Ok(finished),
    }
}

/// The values of runs that are together count only in pairs, so they are excluded together. A run
/// that has failed stays failed.
fn exclude_all_if_any(runs: &mut [RunInProgress]) {
    let Some(reason) = runs.iter().find_map(RunInProgress::exclusion_of_others) else {
        return;
    };
    for run in runs {
        if run.outcome.is_ok() {
            run.outcome = Err(reason.clone());
        }
    }
}

/// What a run carries from its start to its record.
struct RunInProgress<'a> {
    identity: &'a RunIdentity<'a>,
    finished: FinishedRun,
    run: RunContext<'a>,
    context: StepContext,
    services: Services<'a>,
    measurements: RunMeasurements,
    pending_teardown: Option<PendingTeardown>,
    outcome: Result<(), RunAbort>,
    /// Why the pending teardown could not be saved, so that the app was not started.
    host_error: Option<anyhow::Error>,
}

impl<'a> RunInProgress<'a> {
    fn create(
        apply: &ApplyContext<'a>,
        identity: &'a RunIdentity<'a>,
        lockstep: Lockstep,
        ports: Ports,
    ) -> Result<Self> {
        let finished = FinishedRun::starting_now(identity);
        let run = RunContext::create(apply, identity, lockstep)?;
        let context = run.initial_step_context(identity, ports);
        Ok(Self {
            identity,
            finished,
            services: Services::new(&run, &context.log_streams),
            run,
            context,
            measurements: RunMeasurements::default(),
            pending_teardown: None,
            outcome: Ok(()),
            host_error: None,
        })
    }

    /// Performs the stages up to and including the stop of the app.
    fn run_until_stopped(&mut self, apply: &ApplyContext) {
        let lockstep = self.run.lockstep.clone();
        let _leave = LeaveOnDrop(&lockstep);
        let affinity_guard = match &self.run.pinning {
            Some(pinning) => AffinityGuard::avoid(pinning, &mut self.measurements),
            None => None,
        };
        self.outcome = self.start_services_and_run_app(apply);
        if let Some(reason) = self.exclusion_of_others() {
            lockstep.cancel_others(&reason);
        }
        // What the steps of an unfinished phase measured belongs to no window.
        self.run.step_runner.discard_readings();
        // Dropping these trees kills whatever `exec` steps left running.
        lock(&self.context.background_trees).clear();
        // Production must not be restarted with the runner's restricted CPU affinity.
        drop(affinity_guard);
        if self.was_cut_short_by_interrupt(apply) {
            self.outcome = Err(RunAbort::Interrupted);
        }
    }

    fn was_cut_short_by_interrupt(&self, apply: &ApplyContext) -> bool {
        match &self.outcome {
            Err(RunAbort::Failed(_)) => is_interrupted_soon(),
            Ok(()) if self.run.scenario.runs_to_exit() => {
                let windows = &self.measurements.windows;
                let duration =
                    Duration::from_secs_f64(windows.iter().map(|window| window.seconds).sum());
                let ArmCase { arm, case, .. } = self.identity.arm_case;
                let is_suspect = apply
                    .between_runs
                    .durations
                    .may_be_cut_short(arm, case, duration);
                // A successful warm-up run is not stored in any case.
                wait::interrupted()
                    || (is_suspect && !self.identity.is_warmup && is_interrupted_soon())
            }
            Ok(()) | Err(_) => false,
        }
    }

    fn start_services_and_run_app(&mut self, apply: &ApplyContext) -> Result<(), RunAbort> {
        let Self {
            run,
            context,
            services,
            ..
        } = self;
        services.prepare_home_and_start(run, context)?;
        if let Some(tool) = platform::KEYCHAIN_TOOL
            && run.scenario.launch.is_some()
            && let Err(note) = create_keychain(&[tool], &run.home.path())
        {
            self.measurements.add_note(note);
        }
        // The next stage is `prepare`, which is the first that may disturb production.
        match save_pending_teardown(apply, run, context, services) {
            Ok(pending) => self.pending_teardown = pending,
            Err(error) => {
                self.host_error = Some(error);
                run.lockstep.cancel_others(&RunAbort::Interrupted);
                return Err(RunAbort::Interrupted);
            }
        }
        let exports = &services.exports;
        run_app(
            run,
            &apply.capabilities,
            context,
            exports,
            &mut self.measurements,
        )
    }

    /// Why the other runs of the group are excluded, if this one is for a reason of its own.
    fn exclusion_of_others(&self) -> Option<RunAbort> {
        match &self.outcome {
            Err(RunAbort::Excluded(RunExclusion::OtherArm { .. })) => None,
            Err(RunAbort::Excluded(_)) => {
                let arm = self.identity.arm_case.arm.clone();
                Some(RunExclusion::OtherArm { arm }.into())
            }
            _ => None,
        }
    }

    /// Runs the teardown, stops the services and completes the record.
    fn finish(self, apply: &ApplyContext) -> FinishedRun {
        let Self {
            run,
            services,
            mut measurements,
            mut finished,
            ..
        } = self;
        for note in services.log_notes() {
            measurements.add_note(note);
        }
        if let Some(note) = LogFileError::of_full_log(&self.context.log_path) {
            measurements.add_note(note);
        }
        match self.pending_teardown {
            Some(pending) => {
                finished.teardown_error = run_teardown(apply, &run, pending, services).err()
            }
            None => services.stop(),
        }

        measurements.add_step_readings(&run.step_runner);
        if let Err(error) = run.observation_log.finish() {
            measurements.add_note(error);
        }
        let scope = &self.identity.arm_case.scope;
        finished.complete_record(&run, &apply.metrics, scope, measurements, self.outcome);
        // What a teardown starts lives on, and may have the home open.
        if run.scenario.teardown.is_empty() && run.scenario.runs_to_exit() && run.home.is_unused() {
            *lock(&apply.between_runs.unused_home) = Some(run.home);
        }
        finished
    }
}

/// Records that a teardown is due, if the scenario has one.
fn save_pending_teardown(
    apply: &ApplyContext,
    run: &RunContext,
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
        slot: TeardownSlot(run.lockstep.position()),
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
    let copy_on_host = apply.state.teardown_path(pending.slot);
    let record = if are_results_in_place {
        pending.slot.path_in_results(apply.folder)
    } else {
        copy_on_host.clone()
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
        let _ = fs::remove_file(copy_on_host);
    }
    result
}
