//! Limits how often an expensive read happens, in proportion to what it cost the last time.

use std::time::Duration;

use crate::platform::clock::{Moment, thread_cpu_time};

/// The most that one read is charged, which bounds the pause after it.
const MAX_CHARGED_COST: Duration = Duration::from_secs(60);

pub struct ReadBudget {
    /// A read is followed by a pause this many times as long as the CPU time that it took.
    pause_to_cost_ratio: u32,
    next_read_at: Option<Moment>,
}

impl ReadBudget {
    /// 0.025% of a core. The mean of a footprint gets better with every read.
    pub const FOR_FOOTPRINTS: Self = Self::with_ratio(4000);
    /// 0.01% of a core. Reading the threads only improves a figure that is a lower bound anyway.
    pub const FOR_THREADS: Self = Self::with_ratio(10_000);

    const fn with_ratio(pause_to_cost_ratio: u32) -> Self {
        Self {
            pause_to_cost_ratio,
            next_read_at: None,
        }
    }

    pub fn allows_read(&self, now: Moment) -> bool {
        self.next_read_at.is_none_or(|next| now >= next)
    }

    /// Charges a read that has just finished. `cpu_at_start` is this thread's CPU time before it.
    pub fn charge_since(&mut self, cpu_at_start: Duration) {
        let now = Moment::now();
        let cost = (thread_cpu_time() - cpu_at_start).min(MAX_CHARGED_COST);
        self.next_read_at = Some(now + cost * self.pause_to_cost_ratio);
    }
}
