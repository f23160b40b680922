//! The Linux backend: `/proc`, process CPU clocks, a child cgroup and taskstats.

mod cgroup;
mod discovery;
mod keeping;
mod member;
mod pinning;
mod power;
mod procfs;
mod scanner;
mod settings;
mod taskstats;

use std::ffi::CString;
use std::path::PathBuf;
use std::time::Duration;

pub use cgroup::Cgroup;
pub use discovery::{
    children_in_other_sessions, descendants, find_process, list_processes, self_and_ancestors,
};
pub use keeping::{become_keeper, reap, set_subreaper, signal_process, spawn};
pub use pinning::{apply_pinning, cpu_affinity, set_cpu_affinity, topology};
pub use power::power_source;
use rustix::time::ClockId;
pub use scanner::TreeScanner;
pub use settings::settings;

use super::{Capabilities, Pid, clock};

/// Tries each privileged source for real, unless they are `declined`.
pub fn capabilities(declined: bool) -> Capabilities {
    if declined {
        let off = Err("turned off by --unprivileged".to_owned());
        return Capabilities {
            cgroup: off.clone(),
            exit_records: off,
        };
    }
    let cgroup = Cgroup::with_unused_name().and_then(|cgroup| {
        let entered = cgroup
            .create()
            .and_then(|folder| keeping::try_cgroup(&folder));
        cgroup.remove();
        entered
    });
    Capabilities {
        cgroup: cgroup.map_err(|error| {
            format!("no child cgroup can be made ({error}); run as root, or under `systemd-run --user --scope -p Delegate=yes`")
        }),
        exit_records: taskstats::Listener::open().map(drop).map_err(|error| {
            format!("taskstats is not available ({error}); it needs CAP_NET_ADMIN, outside any container")
        }),
    }
}

/// The CPU that process `pid` has used, in nanoseconds. Fails for a thread's id and for a reaped process.
pub fn process_cpu_time(pid: Pid) -> Option<u64> {
    // The kernel's encoding of a process CPU clock. `clock_getcpuclockid` gives the same id, for one more call.
    const SCHEDULER_CLOCK: libc::clockid_t = 2;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`, which the call only writes. A bad clock id is an error.
    let failed =
        pid <= 0 || unsafe { libc::clock_gettime(!pid << 3 | SCHEDULER_CLOCK, &mut time) } != 0;
    (!failed).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// How long the machine has been suspended since it booted.
pub fn time_suspended() -> Duration {
    // Whichever reading is held up by the scheduler, the others are not.
    let once = || {
        let awake = clock::read(ClockId::Monotonic);
        clock::read(ClockId::Boottime).saturating_sub(awake)
    };
    once().min(once())
}

pub fn own_thread_count() -> Option<u64> {
    procfs::Stat::of(std::process::id() as Pid, &mut Vec::new()).map(|stat| stat.threads)
}

/// This very binary, even if a rebuild has replaced its file meanwhile.
pub fn own_executable() -> PathBuf {
    "/proc/self/exe".into()
}

/// Sets the name under which `ps` and the reports show this process.
pub fn set_process_name(name: &str) {
    if let Ok(name) = CString::new(name) {
        let _ = rustix::thread::set_name(&name);
    }
}

/// Whether process ids mean the same here as to the kernel's drivers, which they do not in a container.
pub fn in_host_pid_namespace() -> bool {
    // The kernel gives its first namespace this fixed number.
    std::fs::read_link("/proc/self/ns/pid")
        .is_ok_and(|namespace| namespace.as_os_str() == "pid:[4026531836]")
}

/// Linux does not sleep under load unless it is told to, and a window in which it did is excluded.
pub fn keep_awake() -> impl Sized {}

pub const METRIC_SOURCES: super::MetricSources = super::MetricSources {
    system: "Linux",
    cpu: "process CPU clocks, reaped-child counters",
    footprint: "PSS and swapped PSS",
    rss: "VmRSS, summed",
    peak_rss: "VmRSS and VmHWM",
    wakeups: "voluntary context switches of each thread",
    idle_wakeups: "none on Linux",
    writes: "wchar",
    disk_writes: "write_bytes",
    cpu_proxy: "none on Linux",
    billed_proxy: "none on Linux",
    desktop: "X11",
};

/// That of a GPU which NVML does not know. Linux has no one way to ask for it.
pub fn gpu_utilisation() -> Option<f64> {
    None
}

pub const TLS: ureq::tls::TlsProvider = ureq::tls::TlsProvider::Rustls;
