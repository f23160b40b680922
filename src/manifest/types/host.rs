//! Where on the host the app runs, and how quiet the host must be.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::{Pattern, Template};
use crate::units::{ByteSize, Span};

/// Give `auto`, or any of the others.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Placement {
    /// The app runs on these CPUs only.
    pub cpus: Option<Template>,
    /// The app's memory comes from this NUMA node only. Without `cpus`, it runs on that node's CPUs.
    pub node: Option<usize>,
    /// Spread the app's memory evenly over all NUMA nodes.
    #[serde(default)]
    pub interleave: bool,
    /// Choose the CPUs and the memory by the size of the input of this name.
    pub auto: Option<String>,
}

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
