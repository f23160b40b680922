//! The `phases` section as it is written, before its templates are rendered.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::Step;
use crate::template::Templated;
use crate::units::Span;

/// One measured window of a run, with the steps that are performed before it and during it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Phase {
    /// The name of the phase. It is the prefix of the phase's metrics, as in `idle.cpu`.
    pub name: String,
    /// Steps that are performed first, before the phase's warm-up and outside its measured window.
    #[serde(default)]
    pub before: Vec<Step>,
    /// How long to wait after the `before` steps, before the measured window opens.
    #[schemars(extend("default" = "0s"))]
    pub(super) warmup: Option<Templated<Span>>,
    /// The length of the measured window. If it is set, the `steps` repeat throughout the warm-up
    /// and the window. Otherwise the window lasts until the steps finish or, if the phase has no
    /// steps, for `protocol.steady`.
    pub steady: Option<Templated<Span>>,
    /// The steps to perform during the phase, such as the requests of a workload.
    #[serde(default)]
    pub steps: Vec<Step>,
    /// How many times the `steps` are performed. With `steady`, this is an upper limit, and by
    /// default they repeat until the window closes. Without `steady`, the default is once.
    pub repeat: Option<Templated<u32>>,
    /// The time from the start of one repetition of the `steps` to the start of the next. By
    /// default, they repeat without a pause. This needs `repeat` or `steady`.
    pub every: Option<Templated<Span>>,
}

impl Phase {
    /// Whether the steps may be performed more than once.
    pub fn loops(&self) -> bool {
        self.steady.is_some() || self.repeat.is_some()
    }
}
