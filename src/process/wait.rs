//! The one way in which a thread blocks, so that no wait misses an event that concerns it.
//!
//! All waits share one condition variable. Code that changes something that a wait may depend on
//! calls [`notify`], and every waiting thread then checks its own condition again. A single wait
//! can therefore end on a line of output, on an exit or on Ctrl-C, whichever comes first.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::platform::Moment;

/// Counts the calls of [`notify`], so that a waiter can tell whether one came while it was
/// checking.
static NOTIFICATION_COUNT: Mutex<u64> = Mutex::new(0);
static NOTIFIED: Condvar = Condvar::new();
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

/// Calls `check` now and after each [`notify`], until it returns a value. Returns `None` if the
/// deadline passes first.
pub fn until<T>(deadline: Option<Moment>, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    loop {
        let count_before_check = *lock(&NOTIFICATION_COUNT);
        if let Some(value) = check() {
            return Some(value);
        }
        let is_unchanged = |count: &mut u64| *count == count_before_check;
        match deadline.map(|deadline| deadline - Moment::now()) {
            Some(remaining) if remaining.is_zero() => return None,
            Some(remaining) => {
                let count = lock(&NOTIFICATION_COUNT);
                drop(NOTIFIED.wait_timeout_while(count, remaining, is_unchanged));
            }
            None => drop(NOTIFIED.wait_while(lock(&NOTIFICATION_COUNT), is_unchanged)),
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
