//! The CPU time and wakeups that `getrusage` and `wait4` report.

use std::time::Duration;

/// The parts of a `struct rusage` that the runner uses.
pub struct ResourceUsage {
    /// User and system time together.
    pub cpu: Duration,
    /// Voluntary context switches.
    pub wakeups: u64,
}

impl From<&libc::rusage> for ResourceUsage {
    fn from(usage: &libc::rusage) -> Self {
        Self {
            cpu: to_duration(usage.ru_utime) + to_duration(usage.ru_stime),
            wakeups: usage.ru_nvcsw as u64,
        }
    }
}

/// What this process has used so far.
pub fn own_usage() -> ResourceUsage {
    ResourceUsage::from(&getrusage(libc::RUSAGE_SELF))
}

/// What the children that this process has reaped used, together.
pub fn reaped_children_usage() -> ResourceUsage {
    ResourceUsage::from(&getrusage(libc::RUSAGE_CHILDREN))
}

/// `who` is `RUSAGE_SELF` or `RUSAGE_CHILDREN`.
pub(super) fn getrusage(who: libc::c_int) -> libc::rusage {
    let mut usage = zeroed_rusage();
    // SAFETY: the pointer is to a live `rusage`, which the call only writes.
    unsafe { libc::getrusage(who, &mut usage) };
    usage
}

pub(super) fn zeroed_rusage() -> libc::rusage {
    // SAFETY: `rusage` is plain integers, for which all zeroes is a valid value.
    unsafe { std::mem::zeroed() }
}

fn to_duration(time: libc::timeval) -> Duration {
    Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
}
