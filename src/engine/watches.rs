//! Guards and checks: steps that must hold during the windows, or at the end of the run.

use super::halt::{Ending, Over, next_tick};
use super::run::Run;
use crate::manifest::GuardStep;
use crate::platform::Moment;
use crate::process::wait;
use crate::results::{Metric, Reading, Readings};
use crate::step::{GuardKind, LogCursor, StepContext, StepMode};
use crate::units::format_value;

#[derive(Clone, Copy)]
struct Watcher<'a> {
    name: &'a str,
    watch: &'a GuardStep,
    is_guard: bool,
}

impl Watcher<'_> {
    fn look(
        &self,
        run: &Run,
        stage: &StepContext,
        phase: Option<&str>,
        cursor: &mut LogCursor,
        since: Moment,
    ) {
        let step = &self.watch.step;
        let Some(done) = step.perform(stage, cursor, StepMode::HoldsSince(since)) else {
            return;
        };
        let label = format!(
            "{} {}",
            if self.is_guard { "guard" } else { "check" },
            self.name
        );
        if let Err(Some(why)) = run.script.outcome(&label, step, phase, &done) {
            let why = format!("the {label}: {why}");
            run.halt.raise(if self.is_guard {
                Ending::Excluded(why)
            } else {
                Ending::Failed(why)
            });
        }
    }
}

/// Runs `window` while guards and periodic checks look on. With `to_exit`, there is no app left to look at
/// when it ends.
pub fn during<T>(
    run: &Run,
    stage: &StepContext,
    phase: Option<&str>,
    to_exit: bool,
    window: impl FnOnce() -> T,
) -> T {
    let guards = run.scenario.guards.iter().map(|(name, watch)| Watcher {
        name,
        watch,
        is_guard: true,
    });
    let checks = run
        .scenario
        .step_checks()
        .filter(|(_, watch)| watch.every.is_some());
    let opened = Moment::now();
    std::thread::scope(|threads| {
        let over = Over::default();
        let all = guards.chain(checks.map(|(name, watch)| Watcher {
            name,
            watch,
            is_guard: false,
        }));
        for watcher in all.filter(|watcher| watcher.watch.phases.covers(phase)) {
            let is_over = over.watcher();
            threads.spawn(move || {
                let every = watcher
                    .watch
                    .every
                    .unwrap_or(run.scenario.protocol.interval)
                    .0;
                let sight = watcher.watch.step.kind().guard_kind();
                let (mut cursor, mut looked) = (LogCursor::starting_at(opened), false);
                let mut look = || watcher.look(run, stage, phase, &mut cursor, opened);
                if watcher.is_guard && sight != GuardKind::RecurringEvent {
                    look();
                }
                while wait::until(Some(next_tick(opened, every)), || {
                    (is_over() || (stage.is_cancelled)()).then_some(())
                })
                .is_none()
                {
                    look();
                    looked = true;
                }
                let once_more = match sight {
                    GuardKind::CurrentState => !to_exit || !looked && !watcher.is_guard,
                    GuardKind::NoEvent => true,
                    GuardKind::RecurringEvent => !looked,
                };
                if once_more && !(stage.is_cancelled)() {
                    look();
                }
            });
        }
        window()
    })
}

/// The checks without `every`, which look back over the whole run.
pub fn at_end(run: &Run, stage: &StepContext, since: Moment) -> Result<(), Ending> {
    for (name, watch) in run
        .scenario
        .step_checks()
        .filter(|(_, watch)| watch.every.is_none())
    {
        run.enter("the checks", None);
        Watcher {
            name,
            watch,
            is_guard: false,
        }
        .look(run, stage, None, &mut LogCursor::starting_at(since), since);
        run.halt.check()?;
    }
    Ok(())
}

/// The checks that are bounds on a metric.
pub fn bounds(run: &Run, metrics: &[Metric], readings: &Readings) -> Result<(), String> {
    for (name, wanted, bound) in run.scenario.bound_checks() {
        for metric in metrics.iter().filter(|metric| metric.matches_name(wanted)) {
            let (min, max) = bound.limits(&metric.unit).map_err(|(_, why)| why)?;
            let found = match readings.get(&metric.name) {
                Reading::Exact(value) if (min..=max).contains(&value) => continue,
                Reading::AtLeast(value, _) if value >= min && bound.max.is_none() => continue,
                Reading::Exact(value) => format!("is {}", format_value(value, &metric.unit)),
                Reading::AtLeast(value, why) => {
                    format!(
                        "is only known to be at least {} ({why})",
                        format_value(value, &metric.unit)
                    )
                }
                Reading::Absent(why) => format!("is absent ({why})"),
            };
            return Err(format!(
                "the check {name}: {} {found}, and must be {}",
                metric.name,
                bound.describe(&metric.unit)
            ));
        }
    }
    Ok(())
}
