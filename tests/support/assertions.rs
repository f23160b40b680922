//! Assertions that allow for measurement noise and for a busy machine.

use std::time::{Duration, Instant};

const MAX_WAIT: Duration = Duration::from_secs(90);

#[track_caller]
pub fn assert_between(value: f64, low: f64, high: f64) {
    assert!(
        (low..=high).contains(&value),
        "{value} is not between {low} and {high}"
    );
}

/// Polls `condition` until it holds. If it never does, the test fails with `description`.
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + MAX_WAIT;
    while !condition() {
        assert!(
            Instant::now() < deadline,
            "gave up waiting for {description}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}
