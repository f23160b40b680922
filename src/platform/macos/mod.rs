//! The macOS backend: libproc, kqueue and `pmset`. What is more than a system call is in `macos_model`.

mod calls;
mod family;
mod keeping;
mod scanner;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use core_graphics::display::CGDisplay;
pub use family::{descendants, find_process, list_processes, self_and_ancestors};
use indexmap::IndexMap;
pub use keeping::{become_keeper, reap, signal_process, spawn};
pub use scanner::TreeScanner;
use serde::{Deserialize, Serialize};

use super::macos_model::text;
use super::topology::{CpuList, Pinning, Topology};
use super::{Capabilities, MetricSources, Pid};
use crate::results::PowerSource;

pub const METRIC_SOURCES: MetricSources = MetricSources {
    system: "macOS",
    cpu: "Mach CPU times, with those of reaped children",
    footprint: "the physical footprint",
    rss: "the resident size, summed",
    peak_rss: "the resident size, and new peaks of the footprint",
    wakeups: "interrupt wakeups",
    idle_wakeups: "package idle wakeups",
    writes: "logical writes",
    disk_writes: "bytes written to disk",
    cpu_proxy: "ri_energy_nj: a unitless proxy from the kernel's model of the CPU, not a measurement",
    billed_proxy: "ri_billed_energy: a unitless proxy for what other tasks did for it, not a measurement",
    desktop: "Core Graphics",
};

pub const TLS: ureq::tls::TlsProvider = ureq::tls::TlsProvider::NativeTls;

const NO_PINNING: &str = "macOS does not let a program be pinned";

/// There are none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cgroup {}

impl Cgroup {
    pub fn with_unused_name() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn kill(&self) {}

    pub fn remove(&self) {}
}

pub fn capabilities(_declined: bool) -> Capabilities {
    Capabilities {
        cgroup: Err("macOS has no cgroups".into()),
        exit_records: Err("macOS has no exit records".into()),
    }
}

/// In nanoseconds.
pub fn process_cpu_time(pid: Pid) -> Option<u64> {
    calls::counters(&calls::words(pid)).map(|counters| counters.own[0])
}

/// How long the machine has slept since it booted: one of these clocks stops meanwhile.
pub fn time_suspended() -> Duration {
    let read = |clock| {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the pointer is to a live `timespec`, which the call only writes.
        unsafe { libc::clock_gettime(clock, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let once = || {
        let awake = read(libc::CLOCK_UPTIME_RAW);
        read(libc::CLOCK_MONOTONIC_RAW).saturating_sub(awake)
    };
    once().min(once())
}

pub fn own_thread_count() -> Option<u64> {
    calls::thread_count(std::process::id() as Pid)
}

pub fn own_executable() -> PathBuf {
    std::env::current_exe().unwrap_or("runner".into())
}

/// A process cannot rename itself. Its first argument names it.
pub fn set_process_name(_: &str) {}

/// They go to launchd.
pub fn set_subreaper(_: bool) {}

pub fn children_in_other_sessions() -> Vec<super::ProcessId> {
    Vec::new()
}

pub fn in_host_pid_namespace() -> bool {
    true
}

fn pmset(arguments: &[&str]) -> String {
    duct::cmd("/usr/bin/pmset", arguments)
        .stdin_null()
        .stderr_null()
        .read()
        .unwrap_or_default()
}

pub fn power_source() -> PowerSource {
    text::power(&pmset(&["-g", "batt"]))
}

pub fn settings() -> IndexMap<String, String> {
    let has_display = CGDisplay::active_display_count().is_ok();
    let all = [
        ("low-power mode", text::low_power_mode(&pmset(&["-g"]))),
        (
            "display",
            has_display.then(|| !CGDisplay::main().is_asleep()),
        ),
    ];
    all.into_iter()
        .filter_map(|(name, on)| Some((name.into(), if on? { "on" } else { "off" }.into())))
        .collect()
}

/// The machine and its display stay awake until this is dropped, or we die.
pub fn keep_awake() -> impl Sized {
    struct Awake(duct::Handle);
    impl Drop for Awake {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait().map(drop));
        }
    }
    let caffeinate = duct::cmd!(
        "/usr/bin/caffeinate",
        "-dims",
        "-w",
        std::process::id().to_string()
    );
    caffeinate
        .stdin_null()
        .stdout_null()
        .stderr_null()
        .unchecked()
        .start()
        .ok()
        .map(Awake)
}

/// The mean over the GPUs, in percent.
pub fn gpu_utilisation() -> Option<f64> {
    let gpus = sysinfo::Gpus::new_with_refreshed_list().ok()?;
    let all: Vec<f64> = gpus
        .iter()
        .filter_map(|gpu| gpu.usage().map(f64::from))
        .collect();
    (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64)
}

pub fn topology(_memory: u64) -> Result<Topology, String> {
    Err(NO_PINNING.into())
}

pub fn cpu_affinity() -> io::Result<CpuList> {
    Err(io::Error::other(NO_PINNING))
}

pub fn set_cpu_affinity(_: &CpuList) -> io::Result<()> {
    Err(io::Error::other(NO_PINNING))
}

pub fn apply_pinning(_: &Pinning) -> io::Result<Pinning> {
    Err(io::Error::other(NO_PINNING))
}
