//! Keeping the runner, and the services and steps that it starts, off the app's CPUs.

use crate::platform;
use crate::platform::topology::{CpuList, Pinning};

/// Holds for the calling thread and for what it starts, until this is dropped.
pub struct Aside(CpuList);

impl Aside {
    pub fn step(pinning: &Pinning, notes: &mut Vec<String>) -> Option<Self> {
        let own = platform::cpu_affinity().ok()?;
        let others: CpuList = own.0.difference(&pinning.cpus.0).copied().collect();
        let moved = !others.0.is_empty() && platform::set_cpu_affinity(&others).is_ok();
        notes.extend(
            (!moved).then(|| "the runner shared the app's CPUs, as there are no others".into()),
        );
        moved.then_some(Self(own))
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        let _ = platform::set_cpu_affinity(&self.0);
    }
}
