//! The `gates` section: the limits on metrics that decide whether the outcome is a pass.

use schemars::JsonSchema;
use serde::Deserialize;

use super::bound::Bound;
use crate::results::{ByPromptLength, Case, Metric, MetricIndex};
use crate::units::{Quantity, Unit, UnitMismatch};

/// A limit on one metric that decides the exit code. Set `max_regression` to limit the change from
/// the baseline, `max` or `min` to limit the value itself, or both.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Gate {
    /// The metric to gate. Defaults to the name of the gate. A name without a phase, such as `cpu`,
    /// applies to that metric in every phase.
    metric: Option<String>,
    /// How much worse than the baseline a candidate may be. A percentage is relative to the
    /// baseline. A value with another unit, such as `"3/s"` or `"20 MB"`, is an absolute
    /// difference. For a metric that is itself a percentage, write an absolute difference as `"0.2
    /// points"`.
    pub max_regression: Option<Quantity>,
    #[serde(flatten)]
    pub bound: Bound,
    /// Restricts the gate to the cases in which the `matrix` variables have these values.
    #[serde(default)]
    pub case: Case,
}

/// Gates by their names.
pub type Gates = indexmap::IndexMap<String, Gate>;

/// How much worse than the baseline a metric may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// A fraction of the baseline's value.
    Relative(f64),
    /// A difference in the metric's unit.
    Absolute(f64),
}

/// Why a gate's `max_regression` cannot be applied to a metric.
#[derive(Debug, thiserror::Error)]
pub enum ToleranceError {
    #[error("a tolerance cannot be negative")]
    Negative,
    #[error("{0} needs a unit: write \"{0}%\" for a percentage of the baseline")]
    MissingUnit(f64),
    #[error(transparent)]
    WrongUnit(#[from] UnitMismatch),
}

impl Tolerance {
    /// Interprets a gate's `max_regression` for a metric that is measured in `metric_unit`.
    pub fn from_quantity(written: &Quantity, metric_unit: &Unit) -> Result<Self, ToleranceError> {
        let value = written.value;
        if value < 0.0 {
            return Err(ToleranceError::Negative);
        }
        if written.unit == Unit::percent() {
            return Ok(Self::Relative(value / 100.0));
        }
        if written.unit == Unit::default() && value != 0.0 && !metric_unit.is_plain() {
            return Err(ToleranceError::MissingUnit(value));
        }
        let is_percentage_points =
            matches!(written.unit.parts(), ("point" | "points" | "pp", None));
        if is_percentage_points && *metric_unit == Unit::percent() {
            return Ok(Self::Absolute(value));
        }
        Ok(Self::Absolute(written.value_in(metric_unit)?))
    }
}

impl Gate {
    /// The name of the gated metric, which defaults to the name of the gate itself.
    pub fn metric<'a>(&'a self, gate_name: &'a str) -> &'a str {
        self.metric.as_deref().unwrap_or(gate_name)
    }

    /// Whether the gate applies to `case`.
    pub fn covers(&self, case: &Case) -> bool {
        self.case
            .0
            .iter()
            .all(|(variable, value)| case.0.get(variable) == Some(value))
    }

    /// The allowed regression of a metric in `unit`, or `None` without a `max_regression`.
    pub fn tolerance(&self, unit: &Unit) -> Result<Option<Tolerance>, ToleranceError> {
        let Some(max_regression) = &self.max_regression else {
            return Ok(None);
        };
        Tolerance::from_quantity(max_regression, unit).map(Some)
    }
}

/// The gates that cover `metric` in `case`, with their names.
pub fn gates_on<'a>(
    gates: &'a Gates,
    metric: &'a Metric,
    case: &'a Case,
) -> impl Iterator<Item = (&'a String, &'a Gate)> + Clone {
    gates.iter().filter(move |(name, gate)| {
        can_be_gated(metric) && metric.matches_name(gate.metric(name)) && gate.covers(case)
    })
}

/// A pooled value can hide a regression at one prompt length, so each length is gated in its place.
fn can_be_gated(metric: &Metric) -> bool {
    metric.by_prompt_length != Some(ByPromptLength::Pooled)
}

/// How many statistical tests the regression gates make on `candidates` arms. The significance
/// level is divided among them (the Bonferroni correction).
pub fn gated_comparisons(
    gates: &Gates,
    metrics: &[Metric],
    cases: &[Case],
    candidates: usize,
) -> usize {
    let index = MetricIndex::of(metrics);
    let mut gates_by_metric = vec![Vec::new(); metrics.len()];
    for (name, gate) in gates {
        if gate.max_regression.is_some() {
            for position in index.positions(gate.metric(name)) {
                gates_by_metric[*position].push(gate);
            }
        }
    }
    let mut per_candidate = 0;
    for (metric, gates) in metrics.iter().zip(gates_by_metric) {
        if !gates.is_empty() && !metric.deterministic && can_be_gated(metric) {
            let is_gated = |case: &&Case| gates.iter().any(|gate| gate.covers(case));
            per_candidate += cases.iter().filter(is_gated).count();
        }
    }
    per_candidate * candidates
}
