//! Describes the CPU affinity and NUMA memory policy that a program runs with.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::cpu_list::CpuList;

/// Which NUMA nodes a program's memory comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum MemoryPolicy {
    /// The kernel chooses.
    #[default]
    Default,
    /// Memory comes from these nodes only.
    Bind(CpuList),
    /// Pages come from each of these nodes in turn.
    Interleave(CpuList),
}

/// The CPUs that a program may run on, and its memory policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pinning {
    pub cpus: CpuList,
    pub memory: MemoryPolicy,
}

impl fmt::Display for Pinning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "CPUs {}", self.cpus)?;
        match &self.memory {
            MemoryPolicy::Default => Ok(()),
            MemoryPolicy::Bind(nodes) => write!(f, ", memory on node {nodes}"),
            MemoryPolicy::Interleave(nodes) => write!(f, ", memory interleaved over nodes {nodes}"),
        }
    }
}
