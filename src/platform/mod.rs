//! Everything that depends on the operating system. All of the crate's `unsafe` code and
//! per-system `cfg` attributes are in this module.
//!
//! `os` lists what the `linux` and `macos` backends both provide. The other files work on either.
#![allow(unsafe_code)]

pub mod bundle;
mod capabilities;
mod clock;
mod counter_rules;
mod cpu_list;
pub mod delegated_scope;
pub mod desktop;
mod environment;
pub mod files;
mod host;
pub mod ipc;
mod keychain_tool;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(test, target_os = "macos"))]
mod macos_portable;
pub mod memory_map;
mod nvml;
pub mod open_files;
mod os;
mod pinning;
pub mod process_control;
mod process_exit;
mod process_id;
mod pty;
pub mod rapl;
pub mod resource_usage;
mod signal;
pub mod signal_handlers;
pub mod socket_poller;
mod spawn_request;
pub mod topology;
#[cfg(any(test, target_os = "linux"))]
mod topology_sysfs;
mod tree_snapshot;

pub use capabilities::{Capabilities, EXIT_RECORDS_REMEDY};
pub use clock::{Moment, own_cpu_time, thread_cpu_time};
pub use counter_rules::CounterRules;
pub use environment::set_environment;
pub use host::{
    available_memory, busy_cpus, host_info, host_name, load_average, system_and_architecture,
};
pub use keychain_tool::KEYCHAIN_TOOL;
pub use nvml::{GpuDevice, NvmlFailure, VideoMemory, open_gpus};
pub use os::{
    Cgroup, METRIC_SOURCES, TLS, TreeScanner, apply_pinning, become_keeper, capabilities,
    children_in_other_sessions, cpu_affinity, descendants, find_in_container, find_process,
    gpu_utilisation, has_true_change_time, in_host_pid_namespace, keep_awake, list_processes,
    own_executable, power_source, process_cpu_time, process_id_scope, reap, self_and_ancestors,
    set_cpu_affinity, set_process_name, set_subreaper, signal_process, spawn, tag_process,
    tagged_processes, time_suspended, topology,
};
pub use process_exit::ProcessExit;
pub use process_id::{Pid, ProcessId, ProcessIdentity};
pub use pty::open_pty;
pub use signal::Signal;
pub use signal_handlers::ignores_hangup;
pub use spawn_request::{LaunchedProcess, SpawnRequest};
pub use tree_snapshot::{
    Footprint, HiddenProcesses, IoCounters, ProcessSample, ReadCounters, ReapResult, ReapedProcess,
    Snapshot, TaskExit, ThreadSamples, TreeCounter, TreeRoot,
};

/// Whether one keeper can serve several trees in turn. On macOS a tree is recognised by its keeper.
pub const CAN_REUSE_KEEPER: bool = cfg!(target_os = "linux");

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("runner reads kernel counters, and supports only Linux and macOS");
#[cfg(test)]
pub use macos_portable::model::SimulatedMac;
#[cfg(test)]
pub use tree_snapshot::ThreadSample;
