//! The `derived` section: metrics that are calculated from other metrics.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::results::{Aggregate, MetricOptions};
use crate::units::{Expression, WrittenUnit};

/// A metric that is calculated from other metrics. Set either `expr` or `fit`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Derived {
    /// An arithmetic expression that is evaluated for each run. If it names metrics without their
    /// phase, such as `cpu` instead of `idle.cpu`, it is evaluated separately in each phase that
    /// has all of them.
    pub expr: Option<Expression>,
    /// Fits a least-squares line through the individual values of two metrics in a run, such as one
    /// pair for each request. The intercept becomes the metric `NAME.fixed`, and the slope
    /// `NAME.per_unit`.
    pub fit: Option<Fit>,
    /// The unit of the result of `expr`. It must agree with the units in the expression, from which
    /// it is inferred by default.
    pub unit: Option<WrittenUnit>,
    /// How the runs of an arm are summarised in one value: by their `median`, or by their `max`.
    /// Use `max` for a threshold, such as the free memory that a user needs.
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
    /// The independent variable: a metric with the size of each request, such as `prompt_tokens`.
    pub x: String,
    /// The dependent variable: a metric with the cost of each request, such as `ttft`.
    pub y: String,
}
