//! The system's monotonic clock, and the CPU clocks of this process.

use std::ops::{Add, Sub};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// A time on the monotonic clock, which all processes on the host share. Unlike an `Instant`, it
/// can be sent to another process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(Duration);

impl Moment {
    pub fn now() -> Self {
        Self(read_clock(ClockId::Monotonic))
    }

    /// The seconds since the clock's arbitrary zero.
    pub fn seconds(self) -> f64 {
        self.0.as_secs_f64()
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

impl Sub for Moment {
    type Output = Duration;

    /// The time since `earlier`, or zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

/// The CPU time that all threads of this process have used.
pub fn own_cpu_time() -> Duration {
    read_clock(ClockId::ProcessCPUTime)
}

/// The CPU time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    read_clock(ClockId::ThreadCPUTime)
}

pub(super) fn read_clock(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}
