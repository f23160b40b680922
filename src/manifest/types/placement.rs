//! The `placement` section: the CPU affinity and NUMA memory policy requested for the app.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::Template;

/// The app's CPU affinity and NUMA memory policy, on Linux. Either set `auto`, or choose them with
/// `cpus`, `node` and `interleave`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Placement {
    /// The CPUs that the app may run on, as a list of numbers and ranges.
    pub cpus: Option<Template>,
    /// The NUMA node from which all of the app's memory is allocated. Unless `cpus` is set, the app
    /// also runs on that node's CPUs.
    pub node: Option<usize>,
    /// Interleave the app's memory evenly over all NUMA nodes. This cannot be combined with `node`.
    #[serde(default)]
    pub interleave: bool,
    /// The name of an entry of `inputs`, usually a model. The CPUs and the memory policy are chosen
    /// automatically from its size.
    pub auto: Option<String>,
}
