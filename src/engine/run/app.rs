//! The app's part of a run: from `prepare` until it has stopped and the collectors have reported.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use super::abort::{RunAbort, RunFailure};
use super::context::RunContext;
use super::environment::ServiceExports;
use super::failure_detectors::install_failure_detectors;
use super::guards::{self, WindowEnd};
use super::measurements::RunMeasurements;
use super::phases::measure_phase;
use super::run_profiler::RunProfiler;
use super::sampler::{Sampler, StartedCollector, WindowLength};
use super::stage::RunStage;
use super::target::create_target;
use super::window::{MeasuredWindow, OpenWindow};
use crate::collect::{During, TimeWindow, WindowReadings};
use crate::engine::desktop_needs::prepare_desktop;
use crate::manifest::{Attach, Launch, ShadowedNames};
use crate::platform::{self, Capabilities, Moment, ProcessExit};
use crate::process::{CapturedOutput, Target, wait};
use crate::step::{Dependency, LogCursor, StepContext, StepMode};

/// How long the app's desktop window may be gone before we learn that the app has died.
const CRASH_NOTICE_DELAY: Duration = Duration::from_millis(250);
const MAX_LAUNCH_STAGGER: Duration = Duration::from_millis(100);

/// Runs `prepare`, starts the app, measures it and stops it. What was measured before a failure is
/// still added to `measurements`.
pub fn run_app(
    run: &RunContext,
    capabilities: &Capabilities,
    context: &StepContext,
    exports: &ServiceExports,
    measurements: &mut RunMeasurements,
) -> Result<(), RunAbort> {
    let output =
        CapturedOutput::with_log_files([run.dir.join("stdout.log"), run.dir.join("stderr.log")]);
    context.log_streams.register_output(None, output.clone());
    run.subscribe_steps(context, |dependency| {
        !matches!(dependency, Dependency::Service(..))
    })?;
    let mut cursor = LogCursor::starting_at(Moment::default());
    if !run.scenario.prepare.is_empty() {
        run.enter_stage(RunStage::Prepare, None);
        run.lockstep
            .in_turn(|| run_prepare_steps(run, context, &mut cursor))?;
    }

    prepare_desktop(run.scenario, &context.scope, &context.env, &context.desktop)
        .map_err(|(_, error)| RunFailure::Desktop(error))?;

    let context = Arc::new(StepContext {
        target: create_target(run, capabilities, context, exports, &output)?,
        ..context.clone()
    });
    let mut sampler = start_sampler(run, capabilities, &context)?;
    let mut app = AppUnderTest {
        run,
        context: &context,
        sampler: &sampler,
        cursor,
        windows: Vec::new(),
        measurements,
    };
    let outcome = app
        .start_and_measure()
        .map_err(|abort| prefer_crash_to_exclusion(run, abort));
    let windows = app.windows;
    if let Err(abort) = &outcome {
        // This releases whatever else is still waiting on the run.
        run.cancellation.cancel(abort.clone());
    }
    sampler.stop();

    if let Some(target) = &context.target {
        if target.is_launched() {
            run.enter_stage(RunStage::AppStop, None);
        }
        let stop_note = target.stop();
        if let Some(note) = stop_note
            && outcome.is_ok()
        {
            measurements.add_note(note);
        }
    }
    context.log_streams.finish();
    for note in output.notes() {
        measurements.add_note(note);
    }
    if let Some(note) = sampler.note() {
        measurements.add_note(note);
    }
    let reported = collect_reports(run, &sampler, windows, measurements);
    outcome.and(reported.map_err(RunAbort::from))
}

/// What `prepare` starts normally ends with the run. But a container that is attached to is the user's
/// own, and under podman it descends from the command that restarts it.
fn run_prepare_steps(
    run: &RunContext,
    context: &StepContext,
    cursor: &mut LogCursor,
) -> Result<(), RunAbort> {
    let steps = &run.scenario.prepare;
    if !run
        .scenario
        .attach
        .as_ref()
        .is_some_and(Attach::is_by_cgroup)
    {
        return run.run_steps(steps, None, context, cursor);
    }
    let context = StepContext {
        detach: true,
        ..context.clone()
    };
    platform::set_subreaper(false);
    let result = run.run_steps(steps, None, &context, cursor);
    platform::set_subreaper(true);
    result
}

/// Starts the scenario's collectors, and the sampler that polls them.
fn start_sampler(
    run: &RunContext,
    capabilities: &Capabilities,
    context: &Arc<StepContext>,
) -> Result<Sampler, RunFailure> {
    let mut collectors = Vec::new();
    for (name, config) in &run.scenario.collectors {
        let running = config
            .kind()
            .start_collecting(name, context, capabilities)
            .map_err(|error| RunFailure::CollectorStart {
                name: name.clone(),
                error,
            })?;
        collectors.push(StartedCollector {
            name,
            config,
            running,
            shadowed: ShadowedNames::of(run.scenario),
        });
    }
    // The sampler reads the first collectors closest to a window's edges, and that matters most
    // for the figures of the app's own processes.
    collectors
        .sort_by_key(|collector| !matches!(collector.config.kind().dependency(), Dependency::App));

    let log_file = File::create(run.dir.join("samples.jsonl")).map_err(RunFailure::SamplerStart)?;
    let interval = run.scenario.protocol.interval.0;
    Sampler::start(collectors, interval, log_file, run.cancellation.clone())
        .map_err(RunFailure::SamplerStart)
}

/// A guard may notice a crash before we do, for example because the app's window is gone. The run
/// must then fail, and not be excluded and replaced, so this waits a moment for a failure.
fn prefer_crash_to_exclusion(run: &RunContext, abort: RunAbort) -> RunAbort {
    if !matches!(abort, RunAbort::Excluded(_)) {
        return abort;
    }
    let deadline = Moment::now() + CRASH_NOTICE_DELAY;
    match wait::until(Some(deadline), || run.cancellation.detect_failure()) {
        Some(failure) => failure.into(),
        None => abort,
    }
}

/// The app from its start to the end of its last window.
struct AppUnderTest<'a> {
    run: &'a RunContext<'a>,
    context: &'a StepContext,
    sampler: &'a Sampler,
    cursor: LogCursor,
    /// The windows that have been measured to their end.
    windows: Vec<MeasuredWindow>,
    measurements: &'a mut RunMeasurements,
}

impl AppUnderTest<'_> {
    /// Starts the app, sets it up, measures its windows and runs the final checks.
    fn start_and_measure(&mut self) -> Result<(), RunAbort> {
        let run = self.run;
        let context = self.context;
        run.lockstep.meet()?;
        let started = Moment::now();
        let _alarms = install_failure_detectors(run, context.target.as_ref());
        // The window of a run to exit opens before the launch, so that it misses nothing.
        let mut whole_life = None;
        if run.scenario.runs_to_exit() {
            let length = WindowLength::LaunchToExit;
            let profiler = RunProfiler::start(run, context)?;
            whole_life = Some((
                OpenWindow::open(run, self.sampler, context, length, None),
                profiler,
            ));
        }
        run.lockstep.in_turn(|| {
            stagger_launch(run)?;
            Ok(self.start()?)
        })?;
        if let Some((_, profiler)) = &mut whole_life {
            profiler.attach(context)?;
        }
        let context = &context.with_app_pid();
        self.set_up(context)?;

        if let Some((window, profiler)) = whole_life
            && let Some(target) = &context.target
        {
            let mut measured = measure_until_exit(run, context, target.as_ref(), window)?;
            profiler.finish(run, &mut measured)?;
            if let Some((ProcessExit::Code(code), _)) = target.status().exit {
                self.measurements.exit_code = code;
            }
            self.windows.push(measured);
        } else {
            run.lockstep.meet()?;
            run.warm_up(None, run.scenario.protocol.warmup.0)?;
        }
        let phases = run
            .scenario
            .render_phases(&context.scope)
            .map_err(|invalid| RunFailure::PhasePlan(invalid.error))?;
        for phase in phases {
            let measured = measure_phase(run, context, self.sampler, &phase, &mut self.cursor)?;
            self.windows.push(measured);
            run.cancellation.check()?;
        }
        // The checks and the stop of one arm must not disturb the window of another.
        run.lockstep.meet()?;
        run.cancellation.check()?;
        guards::run_final_checks(run, context, started)
    }

    fn start(&mut self) -> Result<(), RunFailure> {
        let scenario = self.run.scenario;
        if let Some(launch) = &scenario.launch {
            let stage = if scenario.runs_to_exit() && launch.ready.is_none() {
                RunStage::RunToExit
            } else {
                RunStage::AppStart
            };
            self.run.enter_stage(stage, None);
            self.cursor.since = Moment::now();
        }
        if let Some(target) = &self.context.target {
            target
                .start(&*self.context.is_cancelled)
                .map_err(RunFailure::TargetStart)?;
            let pinning = target.applied_pinning();
            self.measurements.placement = pinning.map(|pinning| pinning.to_string());
        }
        Ok(())
    }

    /// Waits for `ready`, and then runs `setup`.
    fn set_up(&mut self, context: &StepContext) -> Result<(), RunAbort> {
        let run = self.run;
        let context = cancelled_when_app_is_gone(context);
        if let Some(launch) = &run.scenario.launch
            && let Some(ready) = &launch.ready
        {
            let mode = StepMode::UntilSuccess;
            run.step_runner
                .run(ready, None, &context, &mut self.cursor, mode)
                .map_err(|abort| run.root_cause(abort, RunFailure::AppNotReady))?;
            self.measurements
                .add_readings(None, self.sampler.end_startup());
        }
        if !run.scenario.setup.is_empty() {
            run.enter_stage(RunStage::Setup, None);
            let steps = &run.scenario.setup;
            // An app that runs to its exit would not wait for its turn.
            if run.scenario.runs_to_exit() {
                run.run_steps(steps, None, &context, &mut self.cursor)?;
            } else {
                run.lockstep
                    .in_turn(|| run.run_steps_with_turn(steps, None, &context, &mut self.cursor))?;
            }
        }
        self.measurements.add_step_readings(&run.step_runner);
        Ok(())
    }
}

/// Waits for a random moment before the launch of a resident app that runs together with others.
///
/// Otherwise its timers would fire just after those of the arm before it, on a CPU that is already
/// awake, which makes each wakeup cheaper.
fn stagger_launch(run: &RunContext) -> Result<(), RunAbort> {
    if run.lockstep.position() == 0 || run.scenario.runs_to_exit() {
        return Ok(());
    }
    let delay = MAX_LAUNCH_STAGGER.mul_f64(fastrand::f64());
    run.cancellation.sleep_until(Moment::now() + delay)
}

/// A copy of `context` whose steps are also cancelled once the app has no process left. In a run
/// to exit, a clean exit does not cancel the run, but `ready` and `setup` cannot go on after it.
fn cancelled_when_app_is_gone(context: &StepContext) -> StepContext {
    let target = context.target.clone();
    let is_run_cancelled = context.is_cancelled.clone();
    let is_cancelled = move || {
        let is_app_gone = target.as_ref().is_some_and(|target| target.status().empty);
        is_app_gone || is_run_cancelled()
    };
    StepContext {
        is_cancelled: Arc::new(is_cancelled),
        ..context.clone()
    }
}

/// Keeps `window` open until the app exits successfully.
fn measure_until_exit(
    run: &RunContext,
    context: &StepContext,
    target: &dyn Target,
    window: OpenWindow,
) -> Result<MeasuredWindow, RunAbort> {
    run.cancellation.set_stage(RunStage::RunToExit);
    guards::monitor_window(run, context, None, WindowEnd::AppExits, || {
        wait_for_successful_exit(run, target)?;
        Ok(window.close(&run.cancellation))
    })
}

/// Any other kind of exit is noticed by a failure detector, which cancels the run.
fn wait_for_successful_exit(run: &RunContext, target: &dyn Target) -> Result<(), RunAbort> {
    let successful_exits = run.scenario.launch.as_ref().map(Launch::successful_exits);
    let successful_exits = successful_exits.unwrap_or_default();
    let outcome = wait::until(None, || match target.status().exit {
        Some((exit, _)) if successful_exits.contains(&exit) => Some(Ok(())),
        _ => run.cancellation.reason().map(Err),
    });
    // A wait without a deadline always has an outcome.
    outcome.unwrap_or(Ok(()))
}

/// Has the collectors report on the whole run and on each window, now that all the output is in.
/// Every window is recorded even after an error, and the first error is returned.
fn collect_reports(
    run: &RunContext,
    sampler: &Sampler,
    windows: Vec<MeasuredWindow>,
    measurements: &mut RunMeasurements,
) -> Result<(), RunFailure> {
    let mut readings = WindowReadings::default();
    let mut outcome = sampler.report(During::Run, &TimeWindow::whole_run(), None, &mut readings);
    measurements.add_readings(None, readings);

    let mut phase_times = Vec::new();
    for mut window in windows {
        // The last output of an app that ran to its exit may be read after the window has closed.
        if run.scenario.runs_to_exit() {
            window.times = TimeWindow::whole_run();
        }
        let phase = window.record.phase.as_deref();
        let reported = sampler.report(During::Window, &window.times, phase, &mut window.readings);
        outcome = outcome.and(reported);
        measurements.add_readings(phase, window.readings);
        phase_times.push((window.record.phase.clone(), window.times));
        measurements.windows.push(window.record);
    }

    sampler.store_observations(|collector, observation| {
        let mut phases = phase_times.iter();
        let containing = phases.find(|(_, times)| times.contains(observation.at));
        let phase = containing.and_then(|(phase, _)| phase.as_deref());
        run.observation_log.append(collector, phase, &observation);
    });
    outcome
}
