//! The CPU clocks of other processes, and the time that the machine has spent suspended.

use std::time::Duration;

use rustix::time::ClockId;

use crate::platform::clock::read_clock;
use crate::platform::process_id::Pid;

pub const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The CPU time that process `pid` has used, in nanoseconds. Returns `None` for a process that has
/// been reaped, and for the id of a thread.
pub fn process_cpu_time(pid: Pid) -> Option<u64> {
    if pid <= 0 {
        return None;
    }
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`, which the call only writes. An invalid clock id
    // only makes the call fail.
    if unsafe { libc::clock_gettime(cpu_clock_id(pid), &mut time) } != 0 {
        return None;
    }
    Some(time.tv_sec as u64 * NANOS_PER_SECOND + time.tv_nsec as u64)
}

/// The id of a process's CPU clock, encoded as by the kernel's `MAKE_PROCESS_CPUCLOCK`.
/// `clock_getcpuclockid` returns the same id, but costs one more system call.
fn cpu_clock_id(pid: Pid) -> libc::clockid_t {
    const CLOCK_TYPE_BITS: u32 = 3;
    const CPUCLOCK_SCHED: libc::clockid_t = 2;
    (!pid << CLOCK_TYPE_BITS) | CPUCLOCK_SCHED
}

/// How long the machine has been suspended since it booted.
pub fn time_suspended() -> Duration {
    // Preemption between the two clock readings makes an estimate too high, so take the lower one.
    estimate_time_suspended().min(estimate_time_suspended())
}

/// The boot-time clock runs on during a suspend, while the monotonic clock stops.
fn estimate_time_suspended() -> Duration {
    let awake = read_clock(ClockId::Monotonic);
    read_clock(ClockId::Boottime).saturating_sub(awake)
}
