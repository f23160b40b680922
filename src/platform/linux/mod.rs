//! The Linux backend. It measures through `/proc` and process CPU clocks and, given the privilege,
//! through a child cgroup and taskstats.

mod affinity;
mod capabilities;
mod cgroup;
mod child_process;
mod clocks;
mod current_process;
mod file_system;
mod hidden_members;
mod hidden_processes;
mod host_settings;
mod kill;
mod mapped_pages;
mod memory_counters;
mod mounts;
mod netlink;
mod new_pids;
mod page_shares;
mod power_source;
mod proc_reader;
mod proc_stat;
mod process_footprint;
mod process_table;
mod process_tag;
mod procfs;
mod read_budget;
mod reap;
mod scanned_process;
mod scanner;
mod smaps_rollup;
mod spawn;
mod taskstats;
mod thread_reader;
mod tree_footprints;

pub use affinity::{apply_pinning, cpu_affinity, set_cpu_affinity, topology};
pub use capabilities::{METRIC_SOURCES, capabilities};
pub use cgroup::Cgroup;
pub use clocks::{process_cpu_time, time_suspended};
pub use current_process::{
    in_host_pid_namespace, own_executable, own_thread_count, process_id_scope, set_process_name,
};
pub use file_system::has_true_change_time;
pub use host_settings::host_settings;
pub use kill::signal_process;
pub use power_source::power_source;
pub use process_table::{
    children_in_other_sessions, descendants, find_in_container, find_process, list_processes,
    self_and_ancestors,
};
pub use process_tag::{tag_process, tagged_processes};
pub use reap::{become_keeper, reap, set_subreaper};
pub use scanner::TreeScanner;
pub use spawn::spawn;

/// The TLS implementation for HTTPS requests.
pub const TLS: ureq::tls::TlsProvider = ureq::tls::TlsProvider::Rustls;

/// Does nothing. Linux does not suspend under load unless it is told to, and a measurement window
/// in which it did is excluded.
pub fn keep_awake() -> impl Sized {}

/// The utilisation of a GPU that NVML does not cover. Linux has no common interface for it.
pub fn gpu_utilisation() -> Option<f64> {
    None
}
