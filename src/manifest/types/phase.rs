//! Phases, as written and as they work out for one arm and case.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Scenario;
use crate::step::Step;
use crate::template::{Scope, Templated};
use crate::units::Span;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Phase {
    /// Starts the names of this phase's metrics.
    pub name: String,
    /// Steps that lead up to the phase, outside its window.
    #[serde(default)]
    pub before: Vec<Step>,
    /// How long to wait after `before`, until the window opens.
    #[schemars(extend("default" = "0s"))]
    warmup: Option<Templated<Span>>,
    /// The length of the window; the steps loop through warm-up and window. Without it, the window lasts
    /// as long as the steps do, or for `protocol.steady` if there are none.
    pub steady: Option<Templated<Span>>,
    /// What is done during the phase.
    #[serde(default)]
    pub steps: Vec<Step>,
    /// How many times the steps are done. With `steady`, this is the most.
    pub repeat: Option<Templated<u32>>,
    /// The time from one start of the steps to the next.
    pub every: Option<Templated<Span>>,
}

impl Phase {
    pub fn loops(&self) -> bool {
        self.steady.is_some() || self.repeat.is_some()
    }
}

#[derive(Clone, Debug, Default)]
pub struct PhasePlan<'a> {
    pub name: Option<&'a str>,
    pub before: &'a [Step],
    pub warmup: Duration,
    pub steady: Option<Duration>,
    pub steps: &'a [Step],
    /// `None` for as long as the window lasts.
    pub repeat: Option<u32>,
    pub every: Duration,
}

impl PhasePlan<'_> {
    /// What it takes for certain. Steps add their own time.
    pub fn duration(&self, scope: &Scope) -> Duration {
        let of = |steps: &[Step]| {
            steps
                .iter()
                .map(|step| step.kind().planned_duration(scope))
                .sum::<Duration>()
        };
        let looped = self
            .every
            .max(of(self.steps))
            .saturating_mul(self.repeat.unwrap_or(1).saturating_sub(1));
        of(self.before) + self.warmup + self.steady.unwrap_or(looped + of(self.steps))
    }
}

impl Scenario {
    /// The measured windows. There are none for a run to exit. An error comes with the index of its phase.
    pub fn phase_plans(&self, scope: &Scope) -> Result<Vec<PhasePlan<'_>>, (usize, String)> {
        let default_steady = self.protocol.steady.map(|steady| steady.0);
        if self.phases.is_empty() {
            return Ok(default_steady
                .iter()
                .map(|_| PhasePlan {
                    steady: default_steady,
                    ..PhasePlan::default()
                })
                .collect());
        }
        let span = |span| {
            Templated::<Span>::render_optional(span, scope).map(|span| span.map(|span| span.0))
        };
        let plans = self.phases.iter().map(|phase| {
            let steady = span(&phase.steady)?.or(default_steady.filter(|_| phase.steps.is_empty()));
            let repeat =
                Templated::render_optional(&phase.repeat, scope)?.or(steady.is_none().then_some(1));
            if steady.is_none() && phase.steps.is_empty() {
                return Err(
                    "a phase needs `steps`, or a `steady` of its own or from `protocol`".into(),
                );
            }
            if steady == Some(Duration::ZERO) || repeat == Some(0) {
                return Err("`steady` and `repeat` must be more than zero".into());
            }
            let (warmup, every) = (
                span(&phase.warmup)?.unwrap_or_default(),
                span(&phase.every)?.unwrap_or_default(),
            );
            Ok(PhasePlan {
                name: Some(&phase.name),
                before: &phase.before,
                warmup,
                steady,
                steps: &phase.steps,
                repeat,
                every,
            })
        });
        plans
            .enumerate()
            .map(|(index, plan)| plan.map_err(|why| (index, why)))
            .collect()
    }

    /// The time that one run takes for certain.
    pub fn run_duration(&self, scope: &Scope) -> Duration {
        let steps = [&self.prepare, &self.setup, &self.teardown]
            .into_iter()
            .flatten()
            .map(|step| step.kind().planned_duration(scope));
        let phases = self
            .phase_plans(scope)
            .unwrap_or_default()
            .into_iter()
            .map(|phase| phase.duration(scope));
        steps
            .chain(phases)
            .fold(self.protocol.warmup.0, Duration::saturating_add)
    }
}
