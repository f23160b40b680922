//! The `preflight` section: how idle the host must be before each round starts.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::Pattern;
use crate::units::{ByteSize, Span};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Preflight {
    /// The most CPUs that other programs may keep busy, measured over one second.
    #[schemars(range(min = 0))]
    pub max_load: Option<f64>,
    /// No other process may have a name or a command line that matches one of these.
    #[schemars(extend("default" = []))]
    pub competing: Vec<Pattern>,
    /// The least memory that must be available.
    pub min_free_memory: Option<ByteSize>,
    /// The host must not be on battery.
    pub mains: bool,
    /// How long to wait for all that, and for another `apply` on this host to end, before exiting with 75.
    #[schemars(extend("default" = "10 min"))]
    pub wait: Span,
}

impl Default for Preflight {
    fn default() -> Self {
        Self {
            max_load: None,
            competing: Vec::new(),
            min_free_memory: None,
            mains: false,
            wait: Span::seconds(600),
        }
    }
}
