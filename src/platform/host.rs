//! Facts about the host, for the provenance.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::results::Host;

pub fn host() -> Host {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted).ok();
    let cpus = system.as_ref().map(System::cpus).filter(|cpus| !cpus.is_empty());
    Host {
        name: System::host_name().ok(),
        os: std::env::consts::OS.into(),
        os_version: System::long_os_version().ok(),
        kernel: System::kernel_version().ok(),
        arch: std::env::consts::ARCH.into(),
        cpu: cpus.map(|cpus| cpus[0].brand().trim().to_owned()).filter(|brand| !brand.is_empty()),
        cpus: cpus.map(<[_]>::len),
        cores: System::physical_core_count().ok(),
        memory: system.as_ref().map(System::total_memory).filter(|bytes| *bytes > 0),
        power: super::power(),
        load: load(),
    }
}

pub fn load() -> Option<[f64; 3]> {
    System::load_average().ok().map(|load| [load.one, load.five, load.fifteen])
}
