//! Gets and sets the CPU affinity and NUMA memory policy of the calling thread. The threads and
//! processes that it starts afterwards inherit both.

use std::io;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::platform::cpu_list::{CpuList, MAX_CPUS};
use crate::platform::pinning::{MemoryPolicy, Pinning};
use crate::platform::topology::Topology;

// The memory policy modes, from linux/mempolicy.h.
const MPOL_BIND: libc::c_int = 2;
const MPOL_INTERLEAVE: libc::c_int = 3;

const BITS_PER_WORD: usize = u64::BITS as usize;
/// A set of NUMA nodes as the kernel takes it, with one bit for each node.
type NodeMask = [u64; MAX_CPUS / BITS_PER_WORD];
/// The `maxnode` argument for a `NodeMask`. The kernel uses one bit less than it is told.
const MAXNODE: usize = MAX_CPUS + 1;

/// The topology of the CPUs in this thread's affinity. A kernel without NUMA is described as one
/// node of `total_memory` bytes.
pub fn topology(total_memory: u64) -> io::Result<Topology> {
    let allowed = cpu_affinity()?;
    Ok(Topology::read(Path::new("/sys"), &allowed, total_memory))
}

/// The CPUs that the calling thread may run on.
pub fn cpu_affinity() -> io::Result<CpuList> {
    let set = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU)
        .filter(|cpu| set.is_set(*cpu))
        .collect())
}

pub fn set_cpu_affinity(cpus: &CpuList) -> io::Result<()> {
    let mut set = CpuSet::new();
    for &cpu in cpus.0.range(..CpuSet::MAX_CPU) {
        set.set(cpu);
    }
    Ok(sched_setaffinity(None, &set)?)
}

/// Applies `requested` to the calling thread, and returns the pinning that the kernel then reports.
/// Fails if the two differ, because the kernel silently drops CPUs and nodes that it does not have.
pub fn apply_pinning(requested: &Pinning) -> io::Result<Pinning> {
    set_cpu_affinity(&requested.cpus)?;
    let memory = match &requested.memory {
        MemoryPolicy::Default => MemoryPolicy::Default,
        MemoryPolicy::Bind(nodes) => {
            set_memory_policy(MPOL_BIND, nodes)?;
            memory_policy()?
        }
        MemoryPolicy::Interleave(nodes) => {
            set_memory_policy(MPOL_INTERLEAVE, nodes)?;
            memory_policy()?
        }
    };
    let actual = Pinning {
        cpus: cpu_affinity()?,
        memory,
    };
    if actual != *requested {
        return Err(io::Error::other(format!(
            "the kernel applied {actual} instead"
        )));
    }
    Ok(actual)
}

fn set_memory_policy(mode: libc::c_int, nodes: &CpuList) -> io::Result<()> {
    let mut mask = NodeMask::default();
    for node in nodes.0.range(..MAX_CPUS) {
        mask[node / BITS_PER_WORD] |= 1 << (node % BITS_PER_WORD);
    }
    // SAFETY: the mask is live, and has the `MAXNODE - 1` bits that the call reads.
    if unsafe { libc::syscall(libc::SYS_set_mempolicy, mode, mask.as_ptr(), MAXNODE) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// The memory policy of the calling thread.
fn memory_policy() -> io::Result<MemoryPolicy> {
    const NO_ADDRESS: usize = 0;
    const NO_FLAGS: usize = 0;
    let mut mode: libc::c_int = 0;
    let mut mask = NodeMask::default();
    // SAFETY: `mode` and the mask are live, and the mask has the `MAXNODE - 1` bits that the call
    // writes.
    let result = unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            &raw mut mode,
            mask.as_mut_ptr(),
            MAXNODE,
            NO_ADDRESS,
            NO_FLAGS,
        )
    };
    if result != 0 {
        return Err(io::Error::last_os_error());
    }
    let nodes = (0..MAX_CPUS)
        .filter(|node| mask[node / BITS_PER_WORD] & (1 << (node % BITS_PER_WORD)) != 0)
        .collect();
    Ok(match mode {
        MPOL_BIND => MemoryPolicy::Bind(nodes),
        MPOL_INTERLEAVE => MemoryPolicy::Interleave(nodes),
        _ => MemoryPolicy::Default,
    })
}
