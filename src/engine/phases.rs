//! The measured windows of a run: a phase's, or the app's whole life.

use std::sync::OnceLock;
use std::time::Duration;

use super::halt::{Ending, next_tick};
use super::run::Run;
use super::sampler::{Length, STALL, Sampler, stalled};
use super::watches;
use crate::collect::{TimeWindow, WindowReadings};
use crate::manifest::PhasePlan;
use crate::platform::{self, Moment};
use crate::process::wait;
use crate::results::WindowRecord;
use crate::step::{LogCursor, StepContext};
use crate::units::Span;

/// The two clocks that tell of a suspend are read a moment apart.
const SHORTEST_SLEEP: Duration = Duration::from_millis(100);

/// A window that was measured to its end.
pub struct Measured {
    pub window: TimeWindow,
    pub record: WindowRecord,
    pub sheet: WindowReadings,
}

/// A window that is open.
pub struct Open<'a> {
    sampler: &'a Sampler,
    stage: &'a StepContext,
    phase: Option<&'a str>,
    pub opened: Moment,
    asleep: Duration,
    /// When opening began, and our own CPU then.
    cost: (Moment, Duration),
}

fn own_cost(stage: &StepContext) -> (Moment, Duration) {
    let helpers = stage.target.as_ref().map(|target| target.helper_cpu_time());
    (
        Moment::now(),
        platform::own_cpu_time() + helpers.unwrap_or_default(),
    )
}

impl<'a> Open<'a> {
    pub fn new(
        sampler: &'a Sampler,
        stage: &'a StepContext,
        length: Length,
        phase: Option<&'a str>,
    ) -> Self {
        let (cost, asleep) = (own_cost(stage), platform::time_suspended());
        // Lines that are waiting in a pipe are from before the window.
        stage.log_streams.read_pending();
        Self {
            sampler,
            stage,
            phase,
            opened: sampler.open(length, phase),
            asleep,
            cost,
        }
    }

    pub fn close(self, run: &Run) -> Measured {
        self.stage.log_streams.read_pending();
        let (window, mut sheet) = (
            TimeWindow {
                opened: self.opened,
                closed: Moment::now(),
            },
            WindowReadings::default(),
        );
        self.sampler.close(&mut sheet, self.phase);
        let slept = platform::time_suspended().saturating_sub(self.asleep);
        if slept > SHORTEST_SLEEP {
            run.halt.raise(Ending::Excluded(format!(
                "the machine slept for {} inside a window",
                Span(slept)
            )));
        }
        let (now, cpu) = own_cost(self.stage);
        let record = WindowRecord {
            phase: self.phase.map(Into::into),
            opened: window.opened.seconds(),
            seconds: (window.closed - window.opened).as_secs_f64(),
            runner_cpu: cpu
                .saturating_sub(self.cost.1)
                .div_duration_f64(now - self.cost.0)
                * 100.0,
            processes: std::mem::take(&mut sheet.processes),
        };
        Measured {
            window,
            record,
            sheet,
        }
    }
}

/// An error means that the window was not completed. The run may have to end although it was.
pub fn measure(
    run: &Run,
    stage: &StepContext,
    sampler: &Sampler,
    plan: &PhasePlan,
    cursor: &mut LogCursor,
) -> Result<Measured, Ending> {
    let label = |what: &str| {
        plan.name
            .map_or_else(|| what.to_owned(), |phase| format!("{what} of {phase}"))
    };
    let mut lead_up = WindowReadings::default();
    if !plan.before.is_empty() {
        run.enter(&label("the lead-up"), None);
        run.script
            .steps(plan.before, plan.name, stage, cursor)
            .map_err(|why| run.ending(why))?;
        run.script.collapse(&TimeWindow::whole_run(), &mut lead_up);
    }
    let warm_up = || {
        run.warm_up(&label("the warm-up"), plan.warmup)?;
        run.enter(&label("the window"), plan.steady);
        run.measuring.get_or_init(Moment::now);
        Ok::<_, Ending>(Open::new(
            sampler,
            stage,
            plan.steady.map_or(Length::AsLongAsItsSteps, Length::Fixed),
            plan.name,
        ))
    };
    let end = OnceLock::new();
    let mut measured = match plan.steady {
        None => {
            let open = warm_up()?;
            watches::during(run, stage, plan.name, false, || {
                repeat(run, stage, plan, cursor, &end).map(|()| open.close(run))
            })
        }
        // The window's edges keep to the clock, whatever the steps are in the middle of.
        Some(steady) => std::thread::scope(|threads| {
            if !plan.steps.is_empty() {
                threads.spawn(|| {
                    repeat(run, stage, plan, cursor, &end).map_err(|ending| run.halt.raise(ending))
                });
            }
            let measured = warm_up().and_then(|open| {
                let end = *end.get_or_init(|| open.opened + steady);
                watches::during(run, stage, plan.name, false, || {
                    run.halt.sleep_until(end)?;
                    Some(Moment::now() - end)
                        .filter(|late| *late > STALL)
                        .map_or(Ok(()), |late| Err(stalled(late)))?;
                    Ok(open.close(run))
                })
            });
            measured.inspect_err(|ending| run.halt.raise(ending.clone()))
        }),
    }?;
    run.script.collapse(&measured.window, &mut measured.sheet);
    // A request that only warms up has the same metric names as those of the window.
    lead_up
        .readings
        .retain(|(name, _)| measured.sheet.readings.iter().all(|(own, _)| own != name));
    measured.sheet.readings.append(&mut lead_up.readings);
    Ok(measured)
}

/// Does the phase's steps over and over. A round that has begun is finished, so that the app is not left
/// halfway through it.
fn repeat(
    run: &Run,
    stage: &StepContext,
    plan: &PhasePlan,
    cursor: &mut LogCursor,
    end: &OnceLock<Moment>,
) -> Result<(), Ending> {
    let origin = Moment::now();
    let mut due = origin;
    for _ in 0..plan.repeat.map_or(u64::MAX, u64::from) {
        // The window's end is known once it has opened, which is news too.
        let past_end = || end.get().is_some_and(|end| due.max(Moment::now()) >= *end);
        if wait::until(Some(due), || {
            (past_end() || (stage.is_cancelled)()).then_some(())
        })
        .is_some()
        {
            break;
        }
        due = next_tick(origin, plan.every);
        run.script
            .steps(plan.steps, plan.name, stage, cursor)
            .map_err(|why| run.ending(why))?;
    }
    run.halt.check()
}
