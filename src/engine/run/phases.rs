//! Measures one phase: its `before` steps, its warm-up, and its window with the steps in it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::abort::RunAbort;
use super::context::RunContext;
use super::guards::{WindowEnd, monitor_window};
use super::run_profiler::RunProfiler;
use super::sampler::{Sampler, WindowLength, check_lateness};
use super::stage::RunStage;
use super::window::{MeasuredWindow, OpenWindow};
use crate::collect::{TimeWindow, WindowReadings};
use crate::engine::deadlines::{next_tick, wait_for};
use crate::manifest::PhasePlan;
use crate::platform::Moment;
use crate::step::{LogCursor, PhaseSchedule, PlannedWindow, StepContext};

/// An error means that the window was not completed. The run may have been cancelled even if it
/// was, so the caller has to check that too.
pub fn measure_phase(
    run: &RunContext,
    context: &StepContext,
    sampler: &Sampler,
    plan: &PhasePlan,
    cursor: &mut LogCursor,
) -> Result<MeasuredWindow, RunAbort> {
    let phase = RunningPhase {
        run,
        context,
        sampler,
        plan,
        window_deadline: OnceLock::new(),
        load_schedule: load_schedule(plan).map(Arc::new),
    };
    let lead_up = phase.run_lead_up(cursor)?;
    let mut window = match plan.steady {
        Some(length) => phase.measure_for(length, cursor)?,
        None => phase.measure_until_steps_end(cursor)?,
    };
    run.step_runner
        .drain_readings(&window.times, &mut window.readings);
    add_lead_up_readings(&mut window.readings, lead_up);
    Ok(window)
}

/// What the phase's step is told, if it is one load that lasts for the whole phase.
fn load_schedule(plan: &PhasePlan) -> Option<PhaseSchedule> {
    if !plan.is_continuous_load {
        return None;
    }
    Some(match plan.repeat {
        Some(times) => PhaseSchedule::Repeat(times),
        None => PhaseSchedule::Window(PlannedWindow::new(!plan.warmup.is_zero())),
    })
}

/// Adds what the `before` steps measured, unless the window has a reading of the same name. A
/// request that only warms up has the same metrics as the requests that are measured.
fn add_lead_up_readings(window: &mut WindowReadings, mut lead_up: WindowReadings) {
    let is_in_window = |name: &str| window.readings.iter().any(|(other, _)| other == name);
    lead_up.readings.retain(|(name, _)| !is_in_window(name));
    window.readings.append(&mut lead_up.readings);
}

/// A phase in progress. The thread that times the window shares it with the one that runs steps.
struct RunningPhase<'a> {
    run: &'a RunContext<'a>,
    context: &'a StepContext,
    sampler: &'a Sampler,
    plan: &'a PhasePlan<'a>,
    /// When a window of fixed length is to close. It is set once the window has opened.
    window_deadline: OnceLock<Moment>,
    load_schedule: Option<Arc<PhaseSchedule>>,
}

impl<'a> RunningPhase<'a> {
    /// Runs the `before` steps, and returns what they measured.
    fn run_lead_up(&self, cursor: &mut LogCursor) -> Result<WindowReadings, RunAbort> {
        let Self { run, plan, .. } = self;
        let mut readings = WindowReadings::default();
        if !plan.before.is_empty() {
            run.enter_stage(RunStage::LeadUp(plan.name.map(Into::into)), None);
            run.lockstep.in_turn(|| {
                run.run_steps_with_turn(plan.before, plan.name, self.context, cursor)
            })?;
            run.step_runner
                .drain_readings(&TimeWindow::whole_run(), &mut readings);
        }
        Ok(readings)
    }

    /// Measures a window that lasts as long as its steps, which start after the warm-up.
    fn measure_until_steps_end(&self, cursor: &mut LogCursor) -> Result<MeasuredWindow, RunAbort> {
        let lockstep = &self.run.lockstep;
        lockstep.meet()?;
        let (window, profiler) = self.warm_up_and_open(WindowLength::UntilStepsEnd)?;
        self.close_after(window, profiler, || {
            lockstep.line_up()?;
            self.repeat_steps(cursor)?;
            lockstep.meet()
        })
    }

    /// Measures a window of fixed length. The steps run on a thread of their own from the start of
    /// the warm-up, so that the window opens and closes on time whatever they are doing.
    fn measure_for(
        &self,
        length: Duration,
        cursor: &mut LogCursor,
    ) -> Result<MeasuredWindow, RunAbort> {
        let cancellation = &self.run.cancellation;
        if self.plan.steps.is_empty() {
            self.run.lockstep.meet()?;
        } else {
            self.run.lockstep.line_up()?;
        }
        std::thread::scope(|threads| {
            if !self.plan.steps.is_empty() {
                threads.spawn(|| {
                    if let Err(abort) = self.repeat_steps(cursor) {
                        cancellation.cancel(abort);
                    }
                });
            }
            let measured = self.time_window(length);
            if let Err(abort) = &measured {
                // The steps have to stop before the scope can end.
                cancellation.cancel(abort.clone());
            }
            measured
        })
    }

    /// Warms up, and then keeps a window open for `length`.
    fn time_window(&self, length: Duration) -> Result<MeasuredWindow, RunAbort> {
        let (window, profiler) = self.warm_up_and_open(WindowLength::Fixed(length))?;
        let deadline = *self.window_deadline.get_or_init(|| window.opened + length);
        if let Some(PhaseSchedule::Window(planned)) = self.load_schedule.as_deref() {
            planned.announce(window.opened..deadline);
        }
        self.close_after(window, profiler, || {
            self.run.cancellation.sleep_until(deadline)?;
            Ok(check_lateness(deadline)?)
        })
    }

    fn warm_up_and_open(
        &self,
        length: WindowLength,
    ) -> Result<(OpenWindow<'a>, RunProfiler<'a>), RunAbort> {
        let Self { run, plan, .. } = self;
        run.warm_up(plan.name, plan.warmup)?;
        let profiler = RunProfiler::start(run, self.context)?;
        self.sampler.prepare_window(plan.name);
        run.lockstep.meet()?;
        run.enter_stage(RunStage::Window(plan.name.map(Into::into)), plan.steady);
        run.first_window_opened.get_or_init(Moment::now);
        let window = OpenWindow::open(run, self.sampler, self.context, length, plan.name);
        Ok((window, profiler))
    }

    /// Closes `window` once `wait_for_end` has succeeded. The guards are active meanwhile.
    fn close_after(
        &self,
        window: OpenWindow,
        profiler: RunProfiler,
        wait_for_end: impl FnOnce() -> Result<(), RunAbort>,
    ) -> Result<MeasuredWindow, RunAbort> {
        let Self { run, plan, .. } = self;
        let window_end = WindowEnd::AppStillRuns;
        let mut measured = monitor_window(run, self.context, plan.name, window_end, || {
            wait_for_end().map(|()| window.close(&run.cancellation))
        })?;
        profiler.finish(run, &mut measured)?;
        Ok(measured)
    }

    /// Runs the phase's steps once in each period, `repeat` times or until the window ends. A pass
    /// through the steps that has begun is finished, so that the app is not left halfway through.
    fn repeat_steps(&self, cursor: &mut LogCursor) -> Result<(), RunAbort> {
        let Self { run, plan, .. } = self;
        let context = StepContext {
            phase_schedule: self.load_schedule.clone(),
            ..self.context.with_kept_connections()
        };
        // A continuous load makes all the repetitions by itself.
        let passes = if plan.is_continuous_load {
            1
        } else {
            plan.repeat.map_or(u64::MAX, u64::from)
        };
        let origin = Moment::now();
        let mut due = origin;
        for _ in 0..passes {
            // Opening the window wakes this wait, which may then find that it is due too late.
            let should_stop = || self.is_after_window(due) || (self.context.is_cancelled)();
            if wait_for(Some(due), should_stop) {
                break;
            }
            run.lockstep.wait_for_turn()?;
            if self.is_after_window(due) {
                break;
            }
            due = next_tick(origin, plan.every);
            run.run_steps_with_turn(plan.steps, plan.name, &context, cursor)?;
            run.lockstep.end_turn();
        }
        run.lockstep.end_turn();
        run.cancellation.check()
    }

    /// Whether steps that are due at `due` would start after the window has ended.
    fn is_after_window(&self, due: Moment) -> bool {
        let deadline = self.window_deadline.get();
        deadline.is_some_and(|deadline| due.max(Moment::now()) >= *deadline)
    }
}
