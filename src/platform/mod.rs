//! The operating system. Every `cfg` and every `unsafe` of the crate is below this module.
#![allow(unsafe_code)]

pub mod bundle;
mod clock;
pub mod desktop;
mod environment;
pub mod files;
mod host;
pub mod ipc;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(test, target_os = "macos"))]
mod macos_model;
mod nvml;
pub mod process_control;
pub mod rapl;
mod signal;
pub mod signal_handlers;
mod snapshot;
mod terminal;
pub mod topology;
pub mod workload;

pub use clock::{Moment, own_cpu_time, thread_cpu_time};
pub use environment::set_environment;
pub use host::{available_memory, busy_cpus, host_info, load_average, system_and_architecture};
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;
pub use nvml::{GpuDevice, VideoMemory, open_gpus};
pub use os::{
    Cgroup, METRIC_SOURCES, TLS, TreeScanner, apply_pinning, become_keeper, capabilities,
    children_in_other_sessions, cpu_affinity, descendants, find_process, gpu_utilisation,
    in_host_pid_namespace, keep_awake, list_processes, own_executable, power_source,
    process_cpu_time, reap, self_and_ancestors, set_cpu_affinity, set_process_name, set_subreaper,
    signal_process, spawn, time_suspended, topology,
};
pub use signal::{ProcessExit, Signal, ignores_hangup};
pub use snapshot::{
    Capabilities, IoCounters, MetricSources, Pid, ProcessId, ProcessIdentity, ProcessSample,
    ReapResult, ReapedProcess, Snapshot, TaskExit, ThreadSamples, TreeCounter, TreeRoot,
};
pub use terminal::open_pty;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!(
    "runner measures through the kernel's own counters, and knows those of Linux and macOS only"
);
