//! From what `placement` asks for, and what the host has, to CPUs and memory nodes. Pure.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::types::Placement;
use crate::platform::topology::{CpuList, MemoryPolicy, Pinning, Topology};
use crate::units::{Unit, format_value};

const GIB: u64 = 1 << 30;
/// A larger model is interleaved, as is one above 80% of the host's memory.
const INTERLEAVED_ABOVE: u64 = 192 * GIB;
const HUGE_PAGES_FROM: u64 = 200 * GIB;
/// Such a model is bound by the memory's speed, and more threads only contend for it.
const MOST_THREADS: usize = 48;

#[derive(Clone, Debug, Default)]
pub struct ResolvedPlacement {
    pub pinning: Pinning,
    huge_pages: bool,
    /// The reason for an automatic choice.
    why: Option<String>,
}

impl ResolvedPlacement {
    /// As templates see it.
    pub fn facts(&self) -> Value {
        let Pinning { cpus, memory } = &self.pinning;
        let node = if let MemoryPolicy::Bind(nodes) = memory {
            nodes.to_string()
        } else {
            String::new()
        };
        json!({
            "cpus": cpus.to_string(), "threads": cpus.0.len().max(1), "node": node,
            "interleave": matches!(memory, MemoryPolicy::Interleave(_)), "huge_pages": self.huge_pages,
        })
    }
}

impl std::fmt::Display for ResolvedPlacement {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{}{}",
            self.pinning,
            if self.huge_pages {
                "; huge pages are advised"
            } else {
                ""
            }
        )?;
        self.why.iter().try_for_each(|why| write!(f, " ({why})"))
    }
}

/// `cpus` is the rendered list, and `size` that of the input which `auto` names.
pub fn place(
    asked: &Placement,
    cpus: Option<CpuList>,
    size: Option<u64>,
    host: &Topology,
) -> Result<ResolvedPlacement, String> {
    if let Some(size) = size {
        return Ok(by_size(size, host));
    }
    let (all, nodes) = (host.cpus_where(|_| true), host.node_list());
    if let Some(lacking) = cpus
        .iter()
        .flat_map(|cpus| &cpus.0)
        .find(|cpu| !all.0.contains(cpu))
    {
        return Err(format!(
            "there is no CPU {lacking} to be had on this host, only {all}"
        ));
    }
    let memory = match asked.node {
        Some(node) if !nodes.0.contains(&node) => {
            return Err(format!(
                "this host has no NUMA node {node} with memory, only {nodes}"
            ));
        }
        Some(node) => MemoryPolicy::Bind([node].into_iter().collect()),
        None if asked.interleave => MemoryPolicy::Interleave(nodes),
        None => MemoryPolicy::Default,
    };
    let cpus = cpus
        .unwrap_or_else(|| host.cpus_where(|cpu| asked.node.is_none_or(|node| cpu.node == node)));
    if cpus.0.is_empty() {
        return Err("this NUMA node has no CPU to be had; give `cpus` too".into());
    }
    Ok(ResolvedPlacement {
        pinning: Pinning { cpus, memory },
        ..ResolvedPlacement::default()
    })
}

fn by_size(size: u64, host: &Topology) -> ResolvedPlacement {
    let mut seen = HashSet::new();
    let cores: Vec<_> = host
        .cpus
        .iter()
        .filter(|cpu| seen.insert(cpu.core))
        .collect();
    let on = |node: usize| {
        cores
            .iter()
            .filter(move |cpu| cpu.node == node)
            .map(|cpu| cpu.id)
    };
    let is_huge =
        size > INTERLEAVED_ABOVE || size as f64 > 0.8 * host.nodes.values().sum::<u64>() as f64;
    let fitting = host
        .nodes
        .iter()
        .filter(|(node, memory)| !is_huge && size <= **memory && on(**node).next().is_some());
    let (cpus, memory, why) =
        match fitting.min_by_key(|(node, _)| std::cmp::Reverse(on(**node).count())) {
            Some((node, _)) => (
                on(*node).collect(),
                MemoryPolicy::Bind([*node].into_iter().collect()),
                "fits one node",
            ),
            None => {
                // The first core of each node, then the second of each, and so on.
                let mut turns: Vec<_> = cores
                    .iter()
                    .map(|cpu| (on(cpu.node).position(|id| id == cpu.id), cpu.id))
                    .collect();
                turns.sort_unstable();
                let cpus = turns
                    .into_iter()
                    .map(|(_, id)| id)
                    .take(if is_huge { MOST_THREADS } else { usize::MAX })
                    .collect();
                let why = if is_huge {
                    "is above 192 GiB, or 80% of the memory"
                } else {
                    "fits no one node"
                };
                (cpus, MemoryPolicy::Interleave(host.node_list()), why)
            }
        };
    ResolvedPlacement {
        pinning: Pinning { cpus, memory },
        huge_pages: size >= HUGE_PAGES_FROM && host.free_huge_pages > 0,
        why: Some(format!(
            "{} {why}",
            format_value(size as f64, &Unit::bytes())
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Read from a sysfs tree in which each core's second thread comes after all first ones.
    fn host(sockets: usize, cores: usize, gib_a_node: u64, free_huge_pages: u64) -> Topology {
        let (root, all) = (tempfile::tempdir().unwrap(), sockets * cores);
        let write = |path: String, text: String| {
            std::fs::create_dir_all(root.path().join(&path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), text + "\n").unwrap();
        };
        for cpu in 0..2 * all {
            write(
                format!("devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"),
                format!("{},{}", cpu % all, cpu % all + all),
            );
        }
        for node in 0..sockets {
            let (first, last) = (node * cores, (node + 1) * cores - 1);
            write(
                format!("devices/system/node/node{node}/cpulist"),
                format!("{first}-{last},{}-{}", first + all, last + all),
            );
            write(
                format!("devices/system/node/node{node}/meminfo"),
                format!("Node {node} MemTotal:  {} kB", gib_a_node << 20),
            );
        }
        write(
            "kernel/mm/hugepages/hugepages-2048kB/free_hugepages".into(),
            free_huge_pages.to_string(),
        );
        Topology::read(root.path(), &(0..2 * all).collect(), 0)
    }

    #[test]
    fn auto_goes_by_the_models_size() {
        let (laptop, two_sockets) = (host(1, 4, 16, 0), host(2, 32, 128, 9));
        for (host, gib, expected) in [
            (
                &laptop,
                4,
                "CPUs 0-3, memory on node 0 (4.29 GB fits one node)",
            ),
            (&laptop, 13, "CPUs 0-3, memory interleaved over nodes 0 ("),
            (&two_sockets, 128, "CPUs 0-31, memory on node 0 ("),
            (
                &two_sockets,
                192,
                "CPUs 0-63, memory interleaved over nodes 0-1 (206 GB fits no one node)",
            ),
            (
                &two_sockets,
                193,
                "CPUs 0-23,32-55, memory interleaved over nodes 0-1 (",
            ),
            (
                &two_sockets,
                200,
                "CPUs 0-23,32-55, memory interleaved over nodes 0-1; huge pages are advised",
            ),
            (
                &host(2, 32, 512, 0),
                200,
                "CPUs 0-23,32-55, memory interleaved over nodes 0-1 (",
            ),
        ] {
            let placed = by_size(gib * GIB, host).to_string();
            assert!(placed.starts_with(expected), "{gib}: {placed}");
        }
    }

    #[test]
    fn what_the_host_lacks_is_refused() {
        let ask = |cpus: Option<&str>, node| {
            let asked = Placement {
                node,
                ..Placement::default()
            };
            place(
                &asked,
                cpus.map(|cpus| cpus.parse().unwrap()),
                None,
                &host(2, 2, 8, 0),
            )
            .map(|placed| placed.to_string())
        };
        assert_eq!(
            ask(None, Some(1)).unwrap(),
            "CPUs 2-3,6-7, memory on node 1"
        );
        assert!(ask(Some("0, 7-8"), None).unwrap_err().contains("no CPU 8"));
        assert!(ask(None, Some(2)).unwrap_err().contains("no NUMA node 2"));
        assert!(
            ["", "3-1", "a", "0-99999999999"]
                .iter()
                .all(|list| list.parse::<CpuList>().is_err())
        );
    }
}
