//! The one way in which a thread blocks, so that no wait misses an event that concerns it.
//!
//! All waits share one condition variable. Code that changes something that a wait may depend on
//! calls [`notify`], and every waiting thread then checks its own condition again. A single wait
//! can therefore end on a line of output, on an exit or on Ctrl-C, whichever comes first.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::platform::Moment;

/// Counts the calls of [`notify`], so that a waiter can tell whether one came while it was
/// checking.
static NOTIFICATION_COUNT: Mutex<u64> = Mutex::new(0);
static NOTIFIED: Condvar = Condvar::new();
static ALARMS: Mutex<Vec<AlarmTimes>> = Mutex::new(Vec::new());
static INTERRUPT_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Locks a mutex even if it is poisoned. A panic leaves nothing that this crate guards
/// half-changed, and cleaning up must still work after one.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes every waiting thread check its condition again.
pub fn notify() {
    *lock(&NOTIFICATION_COUNT) += 1;
    NOTIFIED.notify_all();
}

/// Until it is dropped, it makes every waiting thread check its condition at regular times. It is for
/// conditions that change without a [`notify`], such as a timeout.
pub struct Alarm(AlarmTimes);

#[derive(Clone, Copy, PartialEq)]
struct AlarmTimes {
    first: Moment,
    period: Duration,
}

impl Alarm {
    pub fn set(first: Moment, period: Duration) -> Self {
        let times = AlarmTimes { first, period };
        lock(&ALARMS).push(times);
        notify();
        Self(times)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let mut alarms = lock(&ALARMS);
        if let Some(index) = alarms.iter().position(|times| *times == self.0) {
            alarms.swap_remove(index);
        }
    }
}

fn next_alarm_after(now: Moment) -> Option<Moment> {
    let next = |times: &AlarmTimes| {
        if now < times.first {
            times.first
        } else {
            now + times.period
        }
    };
    lock(&ALARMS).iter().map(next).min()
}

/// Calls `check` now and after each [`notify`], until it returns a value. Returns `None` if the
/// deadline passes first.
pub fn until<T>(deadline: Option<Moment>, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    loop {
        let count_before_check = *lock(&NOTIFICATION_COUNT);
        let next_alarm = next_alarm_after(Moment::now());
        if let Some(value) = check() {
            return Some(value);
        }
        let now = Moment::now();
        if deadline.is_some_and(|deadline| now >= deadline) {
            return None;
        }
        let is_unchanged = |count: &mut u64| *count == count_before_check;
        let count = lock(&NOTIFICATION_COUNT);
        match deadline.into_iter().chain(next_alarm).min() {
            Some(wake_at) => drop(NOTIFIED.wait_timeout_while(count, wake_at - now, is_unchanged)),
            None => drop(NOTIFIED.wait_while(count, is_unchanged)),
        }
    }
}

/// Waits until `condition` holds. Returns false if the deadline passes first.
pub fn until_true(deadline: Option<Moment>, mut condition: impl FnMut() -> bool) -> bool {
    until(deadline, || condition().then_some(())).is_some()
}

/// Records a request to stop, such as Ctrl-C, and wakes every waiting thread.
pub fn interrupt() {
    INTERRUPT_COUNT.fetch_add(1, Ordering::SeqCst);
    notify();
}

pub fn interrupt_count() -> usize {
    INTERRUPT_COUNT.load(Ordering::SeqCst)
}

/// Whether the user has asked us to stop.
pub fn interrupted() -> bool {
    interrupt_count() > 0
}

/// Whether the user has asked twice. Nothing gets a grace period then.
pub fn interrupted_twice() -> bool {
    interrupt_count() > 1
}
