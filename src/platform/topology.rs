//! The host's CPUs and NUMA nodes as sysfs lists them, and a choice among them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The most that the system calls' masks hold.
pub(super) const MOST: usize = 1024;

/// Numbers of CPUs or nodes, written as in `0,2-5`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CpuList(pub BTreeSet<usize>);

impl FromIterator<usize> for CpuList {
    fn from_iter<I: IntoIterator<Item = usize>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last): (usize, usize) =
                (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last && last < MOST).then_some(first..=last)
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        let ranges = ranges.ok_or_else(|| {
            format!("`{text}` is not a list of CPUs below {MOST}, such as \"0,2-5\"")
        })?;
        Ok(ranges.into_iter().flatten().collect())
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let all = Vec::from_iter(self.0.iter().copied());
        let ranges = all.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            alone => alone[0].to_string(),
        });
        f.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum MemoryPolicy {
    #[default]
    Default,
    Bind(CpuList),
    Interleave(CpuList),
}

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

pub struct Cpu {
    pub id: usize,
    /// The lowest CPU of its physical core.
    pub core: usize,
    pub node: usize,
}

pub struct Topology {
    /// Those that we may use.
    pub cpus: Vec<Cpu>,
    /// The bytes of each node that has memory.
    pub nodes: BTreeMap<usize, u64>,
    pub free_huge_pages: u64,
}

impl Topology {
    /// A kernel without NUMA lists no node, and has all of `memory` in node 0.
    #[cfg(any(test, target_os = "linux"))]
    pub fn read(sys: &std::path::Path, allowed: &CpuList, memory: u64) -> Self {
        let text = |path: &std::path::Path| std::fs::read_to_string(path).unwrap_or_default();
        let folders = |path: &str| {
            std::fs::read_dir(sys.join(path))
                .into_iter()
                .flatten()
                .flatten()
        };
        let node = |entry: std::fs::DirEntry| {
            let id: usize = entry
                .file_name()
                .to_str()?
                .strip_prefix("node")?
                .parse()
                .ok()?;
            let kib: u64 = text(&entry.path().join("meminfo"))
                .split("MemTotal:")
                .nth(1)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()?;
            Some((
                id,
                kib << 10,
                text(&entry.path().join("cpulist"))
                    .parse::<CpuList>()
                    .unwrap_or_default(),
            ))
        };
        let mut nodes: Vec<_> = folders("devices/system/node").filter_map(node).collect();
        nodes.extend(nodes.is_empty().then(|| (0, memory, allowed.clone())));
        let cpu = |&id: &usize| {
            let siblings = text(&sys.join(format!(
                "devices/system/cpu/cpu{id}/topology/thread_siblings_list"
            )));
            let core = siblings
                .parse::<CpuList>()
                .ok()
                .and_then(|siblings| siblings.0.first().copied())
                .unwrap_or(id);
            Cpu {
                id,
                core,
                node: nodes
                    .iter()
                    .find(|(.., cpus)| cpus.0.contains(&id))
                    .map_or(0, |(node, ..)| *node),
            }
        };
        let free = folders("kernel/mm/hugepages").filter_map(|size| {
            text(&size.path().join("free_hugepages"))
                .trim()
                .parse::<u64>()
                .ok()
        });
        Self {
            cpus: allowed.0.iter().map(cpu).collect(),
            nodes: nodes
                .iter()
                .filter(|(_, bytes, _)| *bytes > 0)
                .map(|(id, bytes, _)| (*id, *bytes))
                .collect(),
            free_huge_pages: free.sum(),
        }
    }

    pub fn cpus_where(&self, wanted: impl Fn(&Cpu) -> bool) -> CpuList {
        self.cpus
            .iter()
            .filter(|cpu| wanted(cpu))
            .map(|cpu| cpu.id)
            .collect()
    }

    pub fn node_list(&self) -> CpuList {
        self.nodes.keys().copied().collect()
    }
}
