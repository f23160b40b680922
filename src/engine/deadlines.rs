//! Waits and periodic deadlines, built on `process::wait`.

use std::time::Duration;

use crate::platform::Moment;
use crate::process::wait;

/// Waits until `condition` holds, and returns false if `deadline` passes first. The condition is
/// checked at once, and again after every `wait::notify`.
pub fn wait_for(deadline: Option<Moment>, mut condition: impl FnMut() -> bool) -> bool {
    wait::until(deadline, || condition().then_some(())).is_some()
}

/// Sleeps for `duration`, or until the user interrupts us.
pub fn sleep_unless_interrupted(duration: Duration) {
    wait_for(Some(Moment::now() + duration), wait::interrupted);
}

/// The first moment after now that is a whole number of periods after `origin`. Ticks that were
/// missed are skipped: with a period of 1 s, 3.2 s after the origin the next tick is at 4 s.
pub fn next_tick(origin: Moment, period: Duration) -> Moment {
    let now = Moment::now();
    let nanos_into_period = (now - origin)
        .as_nanos()
        .checked_rem(period.as_nanos())
        .unwrap_or(0);
    now + (period - Duration::from_nanos(nanos_into_period as u64))
}
