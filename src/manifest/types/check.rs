//! The `guards` and `checks` sections. A failed guard excludes a run; a failed check fails it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::bound::Bound;
use crate::collect::PhaseFilter;
use crate::step::Step;
use crate::units::Span;

/// A step that is used as a guard or as a check.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GuardStep {
    #[serde(flatten)]
    pub step: Step,
    /// How often the step is evaluated during the measured windows. By default, a guard is
    /// evaluated at every `protocol.interval`, and a check only once, at the end of the run.
    pub every: Option<Span>,
    /// The phases in which the step is evaluated. Defaults to all phases. A check can have this key
    /// only together with `every`.
    #[serde(default)]
    pub phases: PhaseFilter,
}

/// An entry of `checks`: a step that must succeed, or a bound that a metric must keep.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Check {
    Step(Box<GuardStep>),
    Bound(BoundCheck),
}

/// A check that a metric is within limits in every run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct BoundCheck {
    /// The metric to check. Defaults to the name of the check. A run fails if it has no value for
    /// the metric.
    pub metric: Option<String>,
    #[serde(flatten)]
    pub bound: Bound,
}

// The derived schema would be an `anyOf`, whose errors do not say which form was meant.
impl JsonSchema for Check {
    fn schema_name() -> Cow<'static, str> {
        "Check".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({
            "description": "A check is a step if it has a `kind`. Otherwise it sets limits on a \
                metric.",
            "type": "object",
            "if": {"required": ["kind"]},
            "then": generator.subschema_for::<GuardStep>(),
            "else": generator.subschema_for::<BoundCheck>(),
        })
    }
}
