//! Tells whether a run to exit took about as long as the earlier runs of its arm and case.
//!
//! When a whole job is ended, the app is signalled along with the runner. It may exit with code 0 before
//! the runner has its own signal, and would then look fast. Only a run that is unusually short is worth
//! waiting for that signal, because the wait takes many times as long as a small program does.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::process::wait::lock;
use crate::results::Case;

/// A run that is this long waits in any case, which costs it little.
const MIN_LONG_RUN: Duration = Duration::from_millis(500);
/// A run is usual if it beats the shortest earlier one by no more than this, or by no more than a fifth.
const USUAL_SAVING: Duration = Duration::from_millis(2);

/// The duration of the shortest run so far, by arm and case.
#[derive(Default)]
pub struct UsualDurations(Mutex<HashMap<(String, Case), Duration>>);

impl UsualDurations {
    /// Notes the duration of a successful run, and returns whether a signal may have cut it short.
    pub fn may_be_cut_short(&self, arm: &str, case: &Case, duration: Duration) -> bool {
        let key = (arm.to_owned(), case.clone());
        let mut durations = lock(&self.0);
        let shortest = durations.entry(key).or_insert(Duration::MAX);
        let saving = shortest.saturating_sub(duration);
        let is_usual = saving <= USUAL_SAVING.max(*shortest / 5);
        *shortest = duration.min(*shortest);
        !is_usual || duration >= MIN_LONG_RUN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_run_and_one_that_is_much_shorter_than_the_others_may_be_cut_short() {
        let durations = UsualDurations::default();
        let runs = [
            (100, true),
            (90, false),
            (200, false),
            (60, true),
            (3, true),
            (1, false),
            (600, true),
        ];
        for (milliseconds, expected) in runs {
            let duration = Duration::from_millis(milliseconds);
            assert_eq!(
                durations.may_be_cut_short("a", &Case::default(), duration),
                expected,
                "{milliseconds}"
            );
        }
        assert!(durations.may_be_cut_short("b", &Case::default(), Duration::from_millis(100)));
    }
}
