//! The `phases` section as it is written, before its templates are rendered.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::Step;
use crate::template::Templated;
use crate::units::Span;

// One measured window, with the steps that lead up to it and the steps inside it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Phase {
    /// Starts the names of this phase's metrics.
    pub name: String,
    /// Steps that lead up to the phase, outside its window.
    #[serde(default)]
    pub before: Vec<Step>,
    /// How long to wait after `before`, until the window opens.
    #[schemars(extend("default" = "0s"))]
    pub(super) warmup: Option<Templated<Span>>,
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
    /// Whether the steps may be performed more than once.
    pub fn loops(&self) -> bool {
        self.steady.is_some() || self.repeat.is_some()
    }
}
