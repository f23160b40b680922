//! Chooses the app's CPU affinity and NUMA memory policy, from the `placement` section and the
//! host's topology. Nothing here makes a system call.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::io;
use std::sync::Arc;

use serde_json::{Value, json};

use super::types::Placement;
use crate::platform::topology::{Cpu, CpuList, MemoryPolicy, Pinning, Topology};
use crate::units::{Unit, format_value};

const GIB: u64 = 1 << 30;
/// An input above this size counts as huge, and its memory is interleaved over all nodes.
const HUGE_INPUT_BYTES: u64 = 192 * GIB;
/// An input above this fraction of the host's memory counts as huge too.
const HUGE_INPUT_MEMORY_FRACTION: f64 = 0.8;
/// A huge model is limited by memory bandwidth, and further threads would only contend for it.
const MAX_THREADS_FOR_HUGE_INPUT: usize = 48;
const MIN_BYTES_FOR_HUGE_PAGES: u64 = 200 * GIB;

/// The CPUs and memory nodes that the app gets on this host.
#[derive(Clone, Debug, Default)]
pub struct ResolvedPlacement {
    pub pinning: Pinning,
    /// Whether the app is advised to use huge pages. A template has to pass this on to it.
    huge_pages: bool,
    /// `None` unless the placement was chosen by `auto`.
    auto_reason: Option<AutoPlacementReason>,
}

/// What an automatic placement was based on.
#[derive(Clone, Copy, Debug)]
struct AutoPlacementReason {
    input_bytes: u64,
    size_class: InputSizeClass,
}

/// How the size of an input compares with the host's memory.
#[derive(Clone, Copy, Debug)]
enum InputSizeClass {
    /// The input fits into the memory of this NUMA node.
    FitsNode(usize),
    FitsNoSingleNode,
    Huge,
}

/// Why this host cannot provide a placement.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PlacementError {
    /// Holds the platform's reason, such as that it does not support CPU affinity.
    #[error(transparent)]
    NoTopology(Arc<io::Error>),
    #[error("CPU {cpu} is not available on this host; the available CPUs are {available}")]
    NoSuchCpu { cpu: usize, available: CpuList },
    #[error("this host has no NUMA node {node} with memory; the available nodes are {available}")]
    NoSuchNode { node: usize, available: CpuList },
    #[error("this NUMA node has no available CPU; set `cpus` as well")]
    NodeWithoutCpus,
}

impl ResolvedPlacement {
    /// The placement that `cpus`, `node` and `interleave` ask for. The `cpus` argument is the
    /// rendered form of `requested.cpus`.
    pub(super) fn as_requested(
        requested: &Placement,
        cpus: Option<CpuList>,
        topology: &Topology,
    ) -> Result<Self, PlacementError> {
        if let Some(cpus) = &cpus {
            let available = topology.cpus_where(|_| true);
            if let Some(&cpu) = cpus.0.iter().find(|cpu| !available.0.contains(cpu)) {
                return Err(PlacementError::NoSuchCpu { cpu, available });
            }
        }
        let memory = requested_memory_policy(requested, topology)?;
        let cpus = cpus.unwrap_or_else(|| {
            topology.cpus_where(|cpu| requested.node.is_none_or(|node| cpu.node == node))
        });
        if cpus.0.is_empty() {
            return Err(PlacementError::NodeWithoutCpus);
        }
        Ok(Self {
            pinning: Pinning { cpus, memory },
            ..Self::default()
        })
    }

    /// The placement that `auto` chooses for an input of this size, such as a model. It uses one
    /// hardware thread of each core, and a single NUMA node if the input fits into one.
    pub(super) fn for_input_size(input_bytes: u64, topology: &Topology) -> Self {
        let cores = one_cpu_per_core(topology);
        let size_class = classify_size(input_bytes, &cores, topology);
        let pinning = match size_class {
            InputSizeClass::FitsNode(node) => Pinning {
                cpus: cpus_on_node(&cores, node).collect(),
                memory: bind_to_node(node),
            },
            InputSizeClass::FitsNoSingleNode => spread_over_nodes(&cores, cores.len(), topology),
            InputSizeClass::Huge => spread_over_nodes(&cores, MAX_THREADS_FOR_HUGE_INPUT, topology),
        };
        Self {
            pinning,
            huge_pages: input_bytes >= MIN_BYTES_FOR_HUGE_PAGES && topology.free_huge_pages > 0,
            auto_reason: Some(AutoPlacementReason {
                input_bytes,
                size_class,
            }),
        }
    }

    /// What templates see as `placement`.
    pub(super) fn template_values(&self) -> Value {
        let Pinning { cpus, memory } = &self.pinning;
        let node = match memory {
            MemoryPolicy::Bind(nodes) => nodes.to_string(),
            MemoryPolicy::Interleave(_) | MemoryPolicy::Default => String::new(),
        };
        json!({
            "cpus": cpus.to_string(),
            "threads": cpus.0.len().max(1),
            "node": node,
            "interleave": matches!(memory, MemoryPolicy::Interleave(_)),
            "huge_pages": self.huge_pages,
        })
    }
}

impl fmt::Display for ResolvedPlacement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.pinning)?;
        if self.huge_pages {
            f.write_str("; huge pages are advised")?;
        }
        if let Some(reason) = &self.auto_reason {
            write!(f, " ({reason})")?;
        }
        Ok(())
    }
}

impl fmt::Display for AutoPlacementReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = format_value(self.input_bytes as f64, &Unit::bytes());
        match self.size_class {
            InputSizeClass::FitsNode(_) => write!(f, "{size} fits in one NUMA node"),
            InputSizeClass::FitsNoSingleNode => write!(
                f,
                "{size} does not fit in any single \
                NUMA node"
            ),
            InputSizeClass::Huge => write!(
                f,
                "{size} is more than 192 GiB or 80% of the host's \
                memory"
            ),
        }
    }
}

fn requested_memory_policy(
    requested: &Placement,
    topology: &Topology,
) -> Result<MemoryPolicy, PlacementError> {
    let available = topology.node_list();
    match requested.node {
        Some(node) if available.0.contains(&node) => Ok(bind_to_node(node)),
        Some(node) => Err(PlacementError::NoSuchNode { node, available }),
        None if requested.interleave => Ok(MemoryPolicy::Interleave(available)),
        None => Ok(MemoryPolicy::Default),
    }
}

fn bind_to_node(node: usize) -> MemoryPolicy {
    MemoryPolicy::Bind(CpuList::from_iter([node]))
}

/// The first hardware thread of each physical core.
fn one_cpu_per_core(topology: &Topology) -> Vec<&Cpu> {
    let mut seen_cores = HashSet::new();
    let mut cpus = Vec::new();
    for cpu in &topology.cpus {
        if seen_cores.insert(cpu.core) {
            cpus.push(cpu);
        }
    }
    cpus
}

/// The ids of those of `cpus` that belong to a NUMA node.
fn cpus_on_node(cpus: &[&Cpu], node: usize) -> impl Iterator<Item = usize> {
    cpus.iter()
        .filter(move |cpu| cpu.node == node)
        .map(|cpu| cpu.id)
}

/// If the input fits several nodes, this picks the first of those that have the most `cores`.
fn classify_size(input_bytes: u64, cores: &[&Cpu], topology: &Topology) -> InputSizeClass {
    let total_memory: u64 = topology.nodes.values().sum();
    if input_bytes > HUGE_INPUT_BYTES
        || input_bytes as f64 > HUGE_INPUT_MEMORY_FRACTION * total_memory as f64
    {
        return InputSizeClass::Huge;
    }
    let core_count = |node: usize| cpus_on_node(cores, node).count();
    let best_node = topology
        .nodes
        .iter()
        .filter(|&(&node, &memory)| input_bytes <= memory && core_count(node) > 0)
        .min_by_key(|&(&node, _)| Reverse(core_count(node)));
    match best_node {
        Some((&node, _)) => InputSizeClass::FitsNode(node),
        None => InputSizeClass::FitsNoSingleNode,
    }
}

/// Interleaves memory over all nodes, and takes up to `max_cpus` of `cores` evenly from them: the
/// first core of each node, then the second of each, and so on.
fn spread_over_nodes(cores: &[&Cpu], max_cpus: usize, topology: &Topology) -> Pinning {
    let index_in_node = |cpu: &Cpu| cpus_on_node(cores, cpu.node).position(|id| id == cpu.id);
    let mut round_robin = cores.to_vec();
    round_robin.sort_by_cached_key(|cpu| (index_in_node(cpu), cpu.id));
    Pinning {
        cpus: round_robin
            .iter()
            .take(max_cpus)
            .map(|cpu| cpu.id)
            .collect(),
        memory: MemoryPolicy::Interleave(topology.node_list()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A host with one NUMA node for each socket, and two hardware threads on each core.
    struct TestHost {
        sockets: usize,
        cores_per_socket: usize,
        gib_per_node: u64,
        free_huge_pages: u64,
    }

    impl TestHost {
        /// Writes and reads a sysfs tree, in which all second threads come after all first ones.
        fn topology(&self) -> Topology {
            let sysfs = tempfile::tempdir().unwrap();
            let write = |path: &str, text: String| {
                let path = sysfs.path().join(path);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text + "\n").unwrap();
            };
            let cores = self.sockets * self.cores_per_socket;
            for cpu in 0..2 * cores {
                write(
                    &format!("devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"),
                    format!("{},{}", cpu % cores, cpu % cores + cores),
                );
            }
            for node in 0..self.sockets {
                let first = node * self.cores_per_socket;
                let last = first + self.cores_per_socket - 1;
                write(
                    &format!("devices/system/node/node{node}/cpulist"),
                    format!("{first}-{last},{}-{}", first + cores, last + cores),
                );
                write(
                    &format!("devices/system/node/node{node}/meminfo"),
                    format!("Node {node} MemTotal:  {} kB", self.gib_per_node << 20),
                );
            }
            write(
                "kernel/mm/hugepages/hugepages-2048kB/free_hugepages",
                self.free_huge_pages.to_string(),
            );
            Topology::read(sysfs.path(), &(0..2 * cores).collect(), 0)
        }
    }

    #[track_caller]
    fn assert_auto_placement(host: &TestHost, input_gib: u64, expected_start: &str) {
        let placement = ResolvedPlacement::for_input_size(input_gib * GIB, &host.topology());
        assert!(
            placement.to_string().starts_with(expected_start),
            "{placement}"
        );
    }

    #[test]
    fn auto_placement_depends_on_the_size_of_the_input() {
        let laptop = TestHost {
            sockets: 1,
            cores_per_socket: 4,
            gib_per_node: 16,
            free_huge_pages: 0,
        };
        assert_auto_placement(
            &laptop,
            4,
            "CPUs 0-3, memory on node 0 (4.29 GB fits in one NUMA node)",
        );
        assert_auto_placement(&laptop, 13, "CPUs 0-3, memory interleaved over nodes 0 (");

        let server = TestHost {
            sockets: 2,
            cores_per_socket: 32,
            gib_per_node: 128,
            free_huge_pages: 9,
        };
        assert_auto_placement(&server, 128, "CPUs 0-31, memory on node 0 (");
        assert_auto_placement(
            &server,
            192,
            "CPUs 0-63, memory interleaved over nodes 0-1 \
             (206 GB does not fit in any single NUMA node)",
        );
        assert_auto_placement(
            &server,
            193,
            "CPUs 0-23,32-55, memory interleaved over nodes 0-1 (",
        );
        assert_auto_placement(
            &server,
            200,
            "CPUs 0-23,32-55, memory interleaved over nodes 0-1; huge pages are advised",
        );

        let without_huge_pages = TestHost {
            gib_per_node: 512,
            free_huge_pages: 0,
            ..server
        };
        assert_auto_placement(
            &without_huge_pages,
            200,
            "CPUs 0-23,32-55, memory interleaved over nodes 0-1 (",
        );
    }

    fn request(
        cpus: Option<&str>,
        node: Option<usize>,
    ) -> Result<ResolvedPlacement, PlacementError> {
        let host = TestHost {
            sockets: 2,
            cores_per_socket: 2,
            gib_per_node: 8,
            free_huge_pages: 0,
        };
        let requested = Placement {
            node,
            ..Placement::default()
        };
        let cpus = cpus.map(|cpus| cpus.parse().unwrap());
        ResolvedPlacement::as_requested(&requested, cpus, &host.topology())
    }

    #[test]
    fn a_node_alone_selects_all_of_its_cpus() {
        let placement = request(None, Some(1)).unwrap();
        assert_eq!(placement.to_string(), "CPUs 2-3,6-7, memory on node 1");
    }

    #[test]
    fn cpus_and_nodes_that_the_host_lacks_are_refused() {
        let no_cpu = request(Some("0, 7-8"), None).unwrap_err();
        assert!(no_cpu.to_string().contains("CPU 8 is not available"));
        let no_node = request(None, Some(2)).unwrap_err();
        assert!(no_node.to_string().contains("no NUMA node 2"));
    }

    #[test]
    fn malformed_cpu_lists_are_refused() {
        for list in ["", "3-1", "a", "0-99999999999"] {
            assert!(list.parse::<CpuList>().is_err(), "{list}");
        }
    }
}
