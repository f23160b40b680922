//! Facts about the host, for the provenance.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::results::Host;

pub fn host_info() -> Host {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted).ok();
    let cpus = system
        .as_ref()
        .map(System::cpus)
        .filter(|cpus| !cpus.is_empty());
    Host {
        name: System::host_name().ok(),
        os: std::env::consts::OS.into(),
        os_version: System::long_os_version().ok(),
        kernel: System::kernel_version().ok(),
        arch: std::env::consts::ARCH.into(),
        cpu: cpus
            .map(|cpus| cpus[0].brand().trim().to_owned())
            .filter(|brand| !brand.is_empty()),
        cpus: cpus.map(<[_]>::len),
        cores: System::physical_core_count().ok(),
        memory: system
            .as_ref()
            .map(System::total_memory)
            .filter(|bytes| *bytes > 0),
        power: super::power_source(),
        load: load_average(),
        settings: super::os::settings(),
    }
}

pub fn load_average() -> Option<[f64; 3]> {
    System::load_average()
        .ok()
        .map(|load| [load.one, load.five, load.fifteen])
}

pub fn available_memory() -> Option<u64> {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    System::new_with_specifics(wanted)
        .ok()
        .map(|system| system.available_memory())
}

/// How many CPUs the whole host keeps busy while `wait` runs.
pub fn busy_cpus(wait: impl FnOnce()) -> Option<f64> {
    let mut system = System::new_with_specifics(
        RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_usage()),
    )
    .ok()?;
    wait();
    system.refresh_cpu_usage();
    Some(f64::from(system.global_cpu_usage()) / 100.0 * system.cpus().len() as f64)
}

/// What `uname -sm` prints here, such as `Linux x86_64`.
pub fn system_and_architecture() -> String {
    let uname = rustix::system::uname();
    format!(
        "{} {}",
        uname.sysname().to_string_lossy(),
        uname.machine().to_string_lossy()
    )
}
