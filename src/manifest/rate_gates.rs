//! Finds the gates on a cost per second in a window whose length depends on the app.
//!
//! A program that keeps one core busy has a `cpu` of 100% however long it runs, so such a gate passes
//! a build that takes twice as long. A gate on mean memory is found too, because that mean falls if
//! the program waits before it exits. The manifest is still valid, and this is only a warning.

use std::fmt;

use super::types::{Gates, Phase, Scenario};
use crate::results::Metric;
use crate::step::StepAction;
use crate::units::Unit;

const MEAN_MEMORY_METRICS: [&str; 3] = ["private", "footprint", "rss"];
const PEAK_MEMORY_METRIC: &str = "rss.max";

/// The windows of a scenario that last as long as the app takes. Each is the name of a phase, or
/// `None` for a run that is measured from launch to exit.
#[derive(Default)]
pub struct VariableWindows(Vec<Option<String>>);

impl VariableWindows {
    pub fn of_scenario(scenario: &Scenario) -> Self {
        if scenario.runs_to_exit() {
            return Self(vec![None]);
        }
        let phases = scenario.phases.iter().filter(|phase| waits_for_app(phase));
        Self(phases.map(|phase| Some(phase.name.clone())).collect())
    }

    /// Whether `metric` is measured in one of these windows.
    pub fn contain(&self, metric: &Metric) -> bool {
        self.0.contains(&metric.phase)
    }

    /// Whether `metric` stays the same if the app takes longer, although its cost is then higher.
    pub fn hide_cost_of(&self, metric: &Metric) -> bool {
        metric.is_cost_rate() && self.contain(metric)
    }

    /// One entry for each gate and each of `metrics` on which it can miss a slower build.
    pub fn rate_gates(&self, gates: &Gates, metrics: &[Metric]) -> Vec<RateGate> {
        let is_peak_gated = gates
            .iter()
            .any(|(name, gate)| gate.metric(name) == PEAK_MEMORY_METRIC);
        let hides_peak =
            |metric: &Metric| is_mean_memory(metric) && self.contain(metric) && !is_peak_gated;
        let mut rate_gates = Vec::new();
        for (name, gate) in gates {
            for metric in metrics {
                let can_miss_cost = self.hide_cost_of(metric) || hides_peak(metric);
                if can_miss_cost && metric.matches_name(gate.metric(name)) {
                    rate_gates.push(RateGate {
                        gate: name.clone(),
                        metric: metric.clone(),
                    });
                }
            }
        }
        rate_gates
    }
}

/// Whether `metric` is a mean of the tree's memory outside any phase.
fn is_mean_memory(metric: &Metric) -> bool {
    MEAN_MEMORY_METRICS.contains(&metric.name.as_str()) && metric.unit == Unit::bytes()
}

/// Whether the phase's length is set by its steps, and not by the clock.
fn waits_for_app(phase: &Phase) -> bool {
    let mut actions = phase.steps.iter().map(|step| &step.action);
    let has_timed_steps = actions.any(|action| !matches!(action, StepAction::Sleep(_)));
    phase.steady.is_none() && phase.every.is_none() && has_timed_steps
}

/// A gate on a cost per second that cannot see a slower build. It is displayed as the warning.
#[derive(Clone, Debug)]
pub struct RateGate {
    pub gate: String,
    metric: Metric,
}

impl fmt::Display for RateGate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { gate, metric } = self;
        if is_mean_memory(metric) {
            return write!(
                f,
                "The gate {gate} can pass a build that needs twice the memory, because {} is the mean \
                of some samples and the run lasts until the program exits. Gate {PEAK_MEMORY_METRIC} too.",
                metric.name
            );
        }
        let phase = metric.phase.as_deref();
        let window = match phase {
            Some(_) => "its phase lasts as long as the steps take",
            None => "the run lasts until the program exits",
        };
        write!(
            f,
            "The gate {gate} can pass a build that takes twice as long, because {} is a rate per \
            second and {window}. ",
            metric.name
        )?;
        let cpu_time = Metric::full_name(phase, "cpu_time");
        if metric.name_without_phase() == "cpu" {
            return write!(f, "Gate {cpu_time} instead.");
        }
        write!(
            f,
            "Gate a total instead, such as {cpu_time} or the derived metric `{} * {}`.",
            metric.name,
            Metric::full_name(phase, "wall_time")
        )
    }
}
