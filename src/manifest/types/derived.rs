//! The `derived` section: metrics that are calculated from other metrics.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::results::{Aggregate, MetricOptions};
use crate::units::{Expression, WrittenUnit};

/// Give `expr` or `fit`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Derived {
    /// Worked out for each run, and in each phase that has the metrics that it names without a phase.
    pub expr: Option<Expression>,
    /// A straight line through a run's single values, which gives `NAME.fixed` and `NAME.per_unit`.
    pub fit: Option<Fit>,
    /// The result's unit, which is checked against the expression. It is worked out unless given.
    pub unit: Option<WrittenUnit>,
    /// What stands for an arm: the `median` of its runs or, for a threshold, their `max`.
    #[serde(default)]
    #[schemars(extend("default" = "median"))]
    pub aggregate: Aggregate,
    #[serde(flatten)]
    pub judging: MetricOptions,
}

// A least-squares line of `y` over `x`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Fit {
    /// The metric that holds each request's size, such as `prompt_tokens`.
    pub x: String,
    /// The metric that holds each request's cost, such as `ttft`.
    pub y: String,
}
