//! Running steps, and keeping what they measured and how the optional ones ended.

use std::sync::Mutex;

use indexmap::IndexMap;

use crate::collect::{TimeWindow, WindowReadings};
use crate::platform::Moment;
use crate::process::wait::lock;
use crate::results::{OptionalStep, Reading, StepOutcome};
use crate::step::{LogCursor, Step, StepContext, StepFailure, StepMode, StepResult};

/// Why a step failed, or `None` if the run's ending cut it short.
pub type Stopped = Option<String>;

/// A step's readings, each with when its step started.
type Values = IndexMap<String, Vec<(Moment, Reading)>>;

/// The phase, the step and how it ended.
type Tally = (Option<String>, String, StepOutcome);

#[derive(Default)]
pub struct Script {
    values: Mutex<Values>,
    optional: Mutex<IndexMap<Tally, OptionalStep>>,
}

impl Script {
    /// Gives the named groups that the step captured.
    pub fn step(
        &self,
        step: &Step,
        phase: Option<&str>,
        stage: &StepContext,
        cursor: &mut LogCursor,
        manner: StepMode,
    ) -> Result<IndexMap<String, String>, Stopped> {
        let Some(done) = step.perform(stage, cursor, manner) else {
            self.keep_absent(step, Moment::now(), "the step's `when` left it out");
            return Ok(IndexMap::new());
        };
        match self.outcome(&step.label(), step, phase, &done) {
            Err(why) => return Err(why.map(|why| format!("the step {}: {why}", step.label()))),
            Ok(false) => self.keep_absent(step, done.started, "the step did not succeed"),
            Ok(true) => {
                let duration = step
                    .name
                    .iter()
                    .map(|name| (name.clone(), Reading::Exact(done.duration.as_secs_f64())));
                let own = done
                    .values
                    .into_iter()
                    .map(|(name, reading)| (step.metric_name(&name), reading));
                self.keep(done.started, duration.chain(own));
            }
        }
        Ok(done.captures)
    }

    pub fn steps(
        &self,
        steps: &[Step],
        phase: Option<&str>,
        stage: &StepContext,
        cursor: &mut LogCursor,
    ) -> Result<(), Stopped> {
        steps
            .iter()
            .try_for_each(|step| match (stage.is_cancelled)() {
                true => Err(None),
                false => self
                    .step(step, phase, stage, cursor, StepMode::Once)
                    .map(drop),
            })
    }

    /// Whether the step succeeded. An error only if the run cannot go on.
    pub fn outcome(
        &self,
        label: &str,
        step: &Step,
        phase: Option<&str>,
        done: &StepResult,
    ) -> Result<bool, Stopped> {
        let (outcome, why) = match &done.result {
            Ok(()) => (StepOutcome::Ok, None),
            Err(StepFailure::Failed(why)) => (StepOutcome::Failed, Some(why.clone())),
            Err(StepFailure::TimedOut(why)) => (StepOutcome::TimedOut, Some(why.clone())),
            Err(StepFailure::Cancelled) => return Err(None),
        };
        if !step.optional {
            return why.map_or(Ok(true), |why| Err(Some(why)));
        }
        let (phase, step) = (phase.map(str::to_owned), label.to_owned());
        let mut all = lock(&self.optional);
        let first = OptionalStep {
            step: step.clone(),
            phase: phase.clone(),
            outcome,
            count: 0,
            seconds: 0.0,
            why,
        };
        let entry = all.entry((phase, step, outcome)).or_insert(first);
        entry.count += 1;
        entry.seconds += (done.duration.as_secs_f64() - entry.seconds) / f64::from(entry.count);
        Ok(outcome == StepOutcome::Ok)
    }

    fn keep_absent(&self, step: &Step, at: Moment, why: &str) {
        self.keep(
            at,
            step.metrics()
                .into_iter()
                .map(|metric| (metric.name, Reading::Absent(why.into()))),
        );
    }

    fn keep(&self, at: Moment, readings: impl Iterator<Item = (String, Reading)>) {
        let mut values = lock(&self.values);
        readings.for_each(|(name, reading)| values.entry(name).or_default().push((at, reading)));
    }

    /// Moves what steps have measured since the last call to `sheet`. A step belongs to the window in which it
    /// started, so that slow ones are not lost at the window's end.
    pub fn collapse(&self, window: &TimeWindow, sheet: &mut WindowReadings) {
        for (name, readings) in std::mem::take(&mut *lock(&self.values)) {
            let inside = readings
                .iter()
                .filter(|(at, _)| window.contains(*at))
                .map(|(_, reading)| reading);
            let values = inside.clone().map(Reading::value).collect();
            let why = inside.filter_map(Reading::reason).next();
            sheet.add_series_with_gaps(
                &name,
                values,
                why.unwrap_or("the step did not start inside the window"),
            );
        }
    }

    pub fn optional_steps(&self) -> Vec<OptionalStep> {
        lock(&self.optional).values().cloned().collect()
    }
}
