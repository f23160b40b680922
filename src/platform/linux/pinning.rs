//! The system calls that place a thread, and all that it starts from then on.

use std::io;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::platform::topology::{CpuList, MOST, MemoryPolicy, Pinning, Topology};

const BIND: libc::c_int = 2;
const INTERLEAVE: libc::c_int = 3;
type NodeMask = [u64; MOST / 64];

pub fn topology(memory: u64) -> Result<Topology, String> {
    Ok(Topology::read(
        "/sys".as_ref(),
        &cpu_affinity().map_err(|error| error.to_string())?,
        memory,
    ))
}

pub fn cpu_affinity() -> io::Result<CpuList> {
    let set = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU)
        .filter(|cpu| set.is_set(*cpu))
        .collect())
}

pub fn set_cpu_affinity(cpus: &CpuList) -> io::Result<()> {
    let mut set = CpuSet::new();
    cpus.0
        .iter()
        .filter(|cpu| **cpu < CpuSet::MAX_CPU)
        .for_each(|cpu| set.set(*cpu));
    Ok(sched_setaffinity(None, &set)?)
}

/// Fails unless the kernel then tells back just that: it leaves out, without a word, what it does not have.
pub fn apply_pinning(wanted: &Pinning) -> io::Result<Pinning> {
    set_cpu_affinity(&wanted.cpus)?;
    let memory = match &wanted.memory {
        MemoryPolicy::Default => MemoryPolicy::Default,
        MemoryPolicy::Bind(nodes) => set_memory(BIND, nodes)?,
        MemoryPolicy::Interleave(nodes) => set_memory(INTERLEAVE, nodes)?,
    };
    let given = Pinning {
        cpus: cpu_affinity()?,
        memory,
    };
    if given == *wanted {
        Ok(given)
    } else {
        Err(io::Error::other(format!("the kernel gave {given} instead")))
    }
}

fn set_memory(mut mode: libc::c_int, nodes: &CpuList) -> io::Result<MemoryPolicy> {
    let mut mask = NodeMask::default();
    nodes
        .0
        .iter()
        .filter(|node| **node < MOST)
        .for_each(|node| mask[node / 64] |= 1 << (node % 64));
    // SAFETY: the mask is live and has `MOST` bits, and both calls touch one bit less than they are told.
    let failed = unsafe {
        libc::syscall(libc::SYS_set_mempolicy, mode, mask.as_ptr(), MOST + 1) != 0
            || libc::syscall(
                libc::SYS_get_mempolicy,
                &raw mut mode,
                mask.as_mut_ptr(),
                MOST + 1,
                0_usize,
                0_usize,
            ) != 0
    };
    let nodes = (0..MOST)
        .filter(|node| mask[node / 64] >> (node % 64) & 1 == 1)
        .collect();
    match mode {
        _ if failed => Err(io::Error::last_os_error()),
        BIND => Ok(MemoryPolicy::Bind(nodes)),
        INTERLEAVE => Ok(MemoryPolicy::Interleave(nodes)),
        _ => Ok(MemoryPolicy::Default),
    }
}
