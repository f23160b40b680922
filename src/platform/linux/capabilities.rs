//! Finds out which sources of measurements are available on this Linux host.

use std::io;
use std::sync::Arc;

use super::cgroup::Cgroup;
use super::spawn::check_start_in_cgroup;
use super::taskstats::TaskstatsListener;
use crate::platform::capabilities::{Capabilities, CapabilityError, MetricSources};

pub const METRIC_SOURCES: MetricSources = MetricSources {
    system: "Linux",
    cpu: "process CPU clocks, reaped-child counters",
    private: "anonymous, shared and swapped memory, with each page counted once",
    footprint: "PSS and swapped PSS",
    isolated_footprint: "private memory and mapped file pages, with each page counted once",
    rss: "VmRSS, summed",
    peak_rss: "VmRSS and VmHWM",
    wakeups: "voluntary context switches of each thread",
    idle_wakeups: "none on Linux",
    writes: "wchar",
    disk_writes: "write_bytes",
    cpu_proxy: "none on Linux",
    billed_proxy: "none on Linux",
};

/// Why a source that needs privilege is not used.
#[derive(Debug, thiserror::Error)]
enum MissingCapability {
    #[error("turned off by --unprivileged")]
    TurnedOff,
    #[error(
        "cannot create a child cgroup ({0}); run as root, or under `systemd-run --user --scope -p Delegate=yes`"
    )]
    Cgroup(io::Error),
    #[error(
        "taskstats is not available ({0}); it needs CAP_NET_ADMIN, outside any container or network namespace"
    )]
    Taskstats(io::Error),
}

impl MissingCapability {
    fn into_shared(self) -> CapabilityError {
        Arc::new(self)
    }
}

/// Tests each privileged source by using it once, unless the user passed `--unprivileged`.
pub fn capabilities(unprivileged: bool) -> Capabilities {
    if unprivileged {
        return Capabilities {
            cgroup: Err(MissingCapability::TurnedOff.into_shared()),
            exit_records: Err(MissingCapability::TurnedOff.into_shared()),
        };
    }
    Capabilities {
        cgroup: check_cgroup().map_err(|error| MissingCapability::Cgroup(error).into_shared()),
        exit_records: check_taskstats()
            .map_err(|error| MissingCapability::Taskstats(error).into_shared()),
    }
}

/// Creates a child cgroup, starts a process in it, and removes it again.
fn check_cgroup() -> io::Result<()> {
    let cgroup = Cgroup::with_unused_name()?;
    let result = check_start_in_cgroup(&cgroup);
    cgroup.remove();
    result
}

fn check_taskstats() -> io::Result<()> {
    TaskstatsListener::open()?;
    Ok(())
}
