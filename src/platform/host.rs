//! The host's hardware, operating system and load, for the provenance and the preflight checks.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::os;
use crate::results::Host;

/// Describes this host. Whatever cannot be read is `None`.
pub fn host_info() -> Host {
    let cpus_and_ram = ram_only().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(cpus_and_ram).ok();
    let cpus = system.as_ref().map(System::cpus).unwrap_or_default();
    let cpu_model = cpus.first().map(|cpu| cpu.brand().trim().to_owned());
    let total_memory = system.as_ref().map(System::total_memory);
    Host {
        name: System::host_name().ok(),
        os: std::env::consts::OS.into(),
        os_version: System::long_os_version().ok(),
        kernel: System::kernel_version().ok(),
        arch: std::env::consts::ARCH.into(),
        cpu: cpu_model.filter(|model| !model.is_empty()),
        cpus: (!cpus.is_empty()).then_some(cpus.len()),
        cores: System::physical_core_count().ok(),
        memory: total_memory.filter(|bytes| *bytes > 0),
        power: os::power_source(),
        load: load_average(),
        settings: os::host_settings(),
    }
}

/// The name that the kernel has for this host.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// The load averages over the last 1, 5 and 15 minutes.
pub fn load_average() -> Option<[f64; 3]> {
    let load = System::load_average().ok()?;
    Some([load.one, load.five, load.fifteen])
}

/// The bytes of RAM that programs can still use without swapping.
pub fn available_memory() -> Option<u64> {
    let system = System::new_with_specifics(ram_only()).ok()?;
    Some(system.available_memory())
}

/// How many CPUs are busy on the whole host, on average, while `wait` runs. For example, 25% use
/// of 8 CPUs is 2.0.
pub fn busy_cpus(wait: impl FnOnce()) -> Option<f64> {
    let cpu_usage_only = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_usage());
    let mut system = System::new_with_specifics(cpu_usage_only).ok()?;
    wait();
    system.refresh_cpu_usage();
    let busy_fraction = f64::from(system.global_cpu_usage()) / 100.0;
    Some(busy_fraction * system.cpus().len() as f64)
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

/// Tells `sysinfo` to read the RAM figures and nothing else.
fn ram_only() -> RefreshKind {
    RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram())
}
