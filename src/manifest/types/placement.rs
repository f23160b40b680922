//! The `placement` section: the CPU affinity and NUMA memory policy requested for the app.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::Template;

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
