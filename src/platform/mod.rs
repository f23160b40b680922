//! The operating system. Every `cfg` and every `unsafe` of the crate is below this module.
#![allow(unsafe_code)]

pub mod bundle;
mod clock;
pub mod desktop;
mod host;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(test, target_os = "macos"))]
mod macos_model;
mod nvml;
pub mod rapl;
mod signal;
mod snapshot;
mod terminal;
pub mod topology;
pub mod workload;

pub use clock::{Moment, own_cpu, thread_cpu};
pub use host::{OneThread, adopt_environment, available_memory, busy_cpus, host, load};
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
pub use nvml::{Gpu, VideoMemory, gpus};
pub use os::{
    Cgroup, SOURCES, Scanner, TLS, adopt_orphans, become_keeper, capabilities, children_apart,
    descendants, find_process, gpu_utilisation, keep_awake, lineage, list_processes, own_cpus,
    own_executable, pin, power, process_cpu, reap, run_on, sees_host_pids, set_name,
    signal_process, spawn, time_asleep, topology,
};
pub use signal::{Exit, Signal, ignores_hangup};
pub use snapshot::{
    Capabilities, Identity, Io, Pid, ProcessId, Reaped, Reaping, Root, Sighting, Snapshot, Sources,
    TaskExit, Threads, Total,
};
pub use terminal::open_terminal;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!(
    "runner measures through the kernel's own counters, and knows those of Linux and macOS only"
);
