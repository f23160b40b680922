//! Limits how often an expensive read happens, in proportion to what it cost the last time.

use std::time::Duration;

use crate::platform::clock::{Moment, thread_cpu_time};

/// An expensive read is followed by a pause this many times as long as the CPU time that it took.
/// That limits each kind of read to 0.025% of a core.
const PAUSE_TO_COST_RATIO: u32 = 4000;
/// The most that one read is charged, which bounds the pause after it.
const MAX_CHARGED_COST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct ReadBudget {
    next_read_at: Moment,
}

impl ReadBudget {
    pub fn allows_read(&self, now: Moment) -> bool {
        now >= self.next_read_at
    }

    /// Charges a read that has just finished. `cpu_at_start` is this thread's CPU time before it.
    pub fn charge_since(&mut self, cpu_at_start: Duration) {
        let now = Moment::now();
        let cost = (thread_cpu_time() - cpu_at_start).min(MAX_CHARGED_COST);
        self.next_read_at = now + cost * PAUSE_TO_COST_RATIO;
    }
}
