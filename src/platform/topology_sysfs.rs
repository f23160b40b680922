//! Reads the CPU and NUMA topology from Linux's sysfs. Tests on any system use this too, on a
//! folder that imitates sysfs.

use std::fs::{self, DirEntry};
use std::path::Path;

use super::cpu_list::CpuList;
use super::files::folder_entries;
use super::topology::{Cpu, Topology};

/// A NUMA node, as its folder `devices/system/node/nodeN` describes it.
struct NumaNode {
    id: usize,
    memory_bytes: u64,
    cpus: CpuList,
}

impl Topology {
    /// Reads the topology of the `allowed` CPUs from the sysfs that is mounted at `sysfs`. A kernel
    /// without NUMA lists no nodes, and is treated as having `total_memory` bytes in node 0.
    pub fn read(sysfs: &Path, allowed: &CpuList, total_memory: u64) -> Self {
        let mut nodes: Vec<NumaNode> = folder_entries(&sysfs.join("devices/system/node"))
            .filter_map(|entry| read_node(&entry))
            .collect();
        if nodes.is_empty() {
            nodes.push(NumaNode {
                id: 0,
                memory_bytes: total_memory,
                cpus: allowed.clone(),
            });
        }
        let cpus = allowed.0.iter().map(|id| read_cpu(sysfs, *id, &nodes));
        let nodes_with_memory = nodes.iter().filter(|node| node.memory_bytes > 0);
        Self {
            cpus: cpus.collect(),
            nodes: nodes_with_memory
                .map(|node| (node.id, node.memory_bytes))
                .collect(),
            free_huge_pages: count_free_huge_pages(sysfs),
        }
    }
}

/// Returns `None` for an entry that is not a node's folder.
fn read_node(entry: &DirEntry) -> Option<NumaNode> {
    let folder_name = entry.file_name();
    let id = folder_name.to_str()?.strip_prefix("node")?.parse().ok()?;

    // The line reads `Node 0 MemTotal:   16318412 kB`.
    let meminfo = read_or_empty(&entry.path().join("meminfo"));
    let (_, after_key) = meminfo.split_once("MemTotal:")?;
    let memory_kib: u64 = after_key.split_whitespace().next()?.parse().ok()?;

    Some(NumaNode {
        id,
        memory_bytes: memory_kib << 10,
        cpus: read_cpu_list(&entry.path().join("cpulist")),
    })
}

fn read_cpu(sysfs: &Path, id: usize, nodes: &[NumaNode]) -> Cpu {
    let siblings_file = format!("devices/system/cpu/cpu{id}/topology/thread_siblings_list");
    let siblings = read_cpu_list(&sysfs.join(siblings_file));
    let node = nodes.iter().find(|node| node.cpus.0.contains(&id));
    Cpu {
        id,
        core: siblings.0.first().copied().unwrap_or(id),
        node: node.map_or(0, |node| node.id),
    }
}

/// Adds up the free pages of every huge page size.
fn count_free_huge_pages(sysfs: &Path) -> u64 {
    folder_entries(&sysfs.join("kernel/mm/hugepages"))
        .map(|page_size| read_or_empty(&page_size.path().join("free_hugepages")))
        .filter_map(|count| count.trim().parse::<u64>().ok())
        .sum()
}

/// A file that is missing or malformed gives an empty list.
fn read_cpu_list(path: &Path) -> CpuList {
    read_or_empty(path).parse().unwrap_or_default()
}

fn read_or_empty(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}
