//! What judges: gates, guards and checks.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::collect::PhaseFilter;
use crate::results::{Case, Metric};
use crate::step::Step;
use crate::units::{Quantity, Span, Unit, format_value};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Gate {
    /// The metric, which is the gate's own name unless given. A name without a phase covers every phase.
    metric: Option<String>,
    /// How much worse than the baseline an arm may be. A percentage is relative; `"3/s"` or `"20 MB"` is
    /// absolute, and so is `"0.2 points"` on a metric that is itself in percent.
    pub max_regression: Option<Quantity>,
    #[serde(flatten)]
    pub bound: Bound,
    /// The gate covers only the cases that have these values.
    #[serde(default)]
    pub case: Case,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// A fraction of the baseline.
    Relative(f64),
    Absolute(f64),
}

impl Gate {
    pub fn metric<'a>(&'a self, name: &'a str) -> &'a str {
        self.metric.as_deref().unwrap_or(name)
    }

    pub fn covers(&self, case: &Case) -> bool {
        self.case
            .0
            .iter()
            .all(|(name, value)| case.0.get(name) == Some(value))
    }

    pub fn tolerance(&self, unit: &Unit) -> Result<Option<Tolerance>, String> {
        let Some(Quantity {
            value,
            unit: written,
        }) = &self.max_regression
        else {
            return Ok(None);
        };
        let points = *unit == Unit::percent()
            && matches!(written.parts(), ("point" | "points" | "pp", None));
        Ok(Some(match () {
            () if *value < 0.0 => return Err("a tolerance cannot be below zero".into()),
            () if *written == Unit::percent() => Tolerance::Relative(value / 100.0),
            () if *written == Unit::default() && *value != 0.0 && !unit.is_plain() => {
                return Err(format!(
                    "{value} needs a unit: write \"{value}%\" for a share of the baseline"
                ));
            }
            () if points => Tolerance::Absolute(*value),
            () => Tolerance::Absolute(
                Quantity {
                    value: *value,
                    unit: written.clone(),
                }
                .value_in(unit)?,
            ),
        }))
    }
}

/// Gates by their names.
pub type Gates = indexmap::IndexMap<String, Gate>;

/// The gates that cover `metric` in `case`, with their names.
pub fn gates_on<'a>(
    gates: &'a Gates,
    metric: &'a Metric,
    case: &'a Case,
) -> impl Iterator<Item = (&'a String, &'a Gate)> + Clone {
    gates
        .iter()
        .filter(|(name, gate)| metric.matches_name(gate.metric(name)) && gate.covers(case))
}

/// How many statistical tests the regression gates make on `candidates` arms. The significance level is
/// divided among them (the Bonferroni correction).
pub fn gated_comparisons(
    gates: &Gates,
    metrics: &[Metric],
    cases: &[Case],
    candidates: usize,
) -> usize {
    let mut per_candidate = 0;
    for metric in metrics.iter().filter(|metric| !metric.deterministic) {
        for case in cases {
            if gates_on(gates, metric, case).any(|(_, gate)| gate.max_regression.is_some()) {
                per_candidate += 1;
            }
        }
    }
    per_candidate * candidates
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Bound {
    /// The most that the metric may be.
    pub max: Option<Quantity>,
    /// The least that the metric may be.
    pub min: Option<Quantity>,
}

impl Bound {
    pub fn is_empty(&self) -> bool {
        self.max.is_none() && self.min.is_none()
    }

    /// The least and the most, in `unit`. An error comes with its key.
    pub fn limits(&self, unit: &Unit) -> Result<(f64, f64), (&'static str, String)> {
        let limit = |key, given: &Option<Quantity>, open| {
            given
                .as_ref()
                .map_or(Ok(open), |given| given.value_in(unit))
                .map_err(|why| (key, why))
        };
        let (min, max) = (
            limit("min", &self.min, f64::NEG_INFINITY)?,
            limit("max", &self.max, f64::INFINITY)?,
        );
        if min <= max {
            Ok((min, max))
        } else {
            Err(("min", "`min` is above `max`".into()))
        }
    }

    pub fn describe(&self, unit: &Unit) -> String {
        let limits = [("at least", &self.min), ("at most", &self.max)];
        let words = limits.iter().filter_map(|(words, limit)| {
            Some(format!(
                "{words} {}",
                format_value(limit.as_ref()?.value, unit)
            ))
        });
        words.collect::<Vec<_>>().join(" and ")
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GuardStep {
    #[serde(flatten)]
    pub step: Step,
    /// How often it is tried during the windows. Without it, a guard is tried at every sample and a check
    /// once, at the end of the run.
    pub every: Option<Span>,
    /// The phases in which it is tried. It is tried in all unless this is given.
    #[serde(default)]
    pub phases: PhaseFilter,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Check {
    Step(Box<GuardStep>),
    Bound(BoundCheck),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct BoundCheck {
    /// The metric, which is the check's own name unless given. A run in which it is absent has failed.
    pub metric: Option<String>,
    #[serde(flatten)]
    pub bound: Bound,
}

impl JsonSchema for Check {
    fn schema_name() -> Cow<'static, str> {
        "Check".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({
            "description": "A step if it has a `kind`, and otherwise a bound on a metric.",
            "type": "object",
            "if": {"required": ["kind"]},
            "then": generator.subschema_for::<GuardStep>(),
            "else": generator.subschema_for::<BoundCheck>(),
        })
    }
}
