//! The `guards` and `checks` sections. A failed guard excludes a run; a failed check fails it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::bound::Bound;
use crate::collect::PhaseFilter;
use crate::step::Step;
use crate::units::Span;

// A step that is used as a guard or as a check, with its schedule.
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

/// An entry of `checks`: a step that must succeed, or a bound that a metric must keep.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Check {
    Step(Box<GuardStep>),
    Bound(BoundCheck),
}

// A check on the value that a metric has in each run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct BoundCheck {
    /// The metric, which is the check's own name unless given. A run in which it is absent has failed.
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
            "description": "A step if it has a `kind`, and otherwise a bound on a metric.",
            "type": "object",
            "if": {"required": ["kind"]},
            "then": generator.subschema_for::<GuardStep>(),
            "else": generator.subschema_for::<BoundCheck>(),
        })
    }
}
