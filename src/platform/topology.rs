//! Describes the host's CPUs, physical cores and NUMA nodes.

use std::collections::BTreeMap;

pub use super::cpu_list::CpuList;
pub use super::pinning::{MemoryPolicy, Pinning};

/// A logical CPU, which is one hardware thread of a physical core.
pub struct Cpu {
    pub id: usize,
    /// Identifies the physical core: the lowest id among the CPUs that share it.
    pub core: usize,
    /// The NUMA node that the CPU belongs to.
    pub node: usize,
}

/// The CPUs and memory that a program can be placed on.
pub struct Topology {
    /// The CPUs that this process is allowed to use.
    pub cpus: Vec<Cpu>,
    /// The bytes of memory in each NUMA node, by its id. Nodes without memory are left out.
    pub nodes: BTreeMap<usize, u64>,
    /// The number of free huge pages, of all sizes together.
    pub free_huge_pages: u64,
}

impl Topology {
    pub fn cpus_where(&self, is_wanted: impl Fn(&Cpu) -> bool) -> CpuList {
        self.cpus
            .iter()
            .filter(|cpu| is_wanted(cpu))
            .map(|cpu| cpu.id)
            .collect()
    }

    /// The ids of the NUMA nodes that have memory.
    pub fn node_list(&self) -> CpuList {
        self.nodes.keys().copied().collect()
    }
}
