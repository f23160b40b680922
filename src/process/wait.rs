//! The one way in which a thread waits, so that any news ends every wait that it concerns.
//!
//! Whoever changes something that a wait may depend on calls [`notify`]; each waiter then looks again.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::platform::Moment;

static NEWS: Mutex<u64> = Mutex::new(0);
static BELL: Condvar = Condvar::new();
static INTERRUPTS: AtomicUsize = AtomicUsize::new(0);

/// Locks without regard to poison: nothing guarded in this crate is left half-changed by a panic, and
/// cleaning up must still work after one.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn notify() {
    *lock(&NEWS) += 1;
    BELL.notify_all();
}

/// Waits until `found` gives something. `None` when the deadline passes first.
pub fn until<T>(deadline: Option<Moment>, mut found: impl FnMut() -> Option<T>) -> Option<T> {
    loop {
        let seen = *lock(&NEWS);
        if let Some(value) = found() {
            return Some(value);
        }
        let no_news = |news: &mut u64| *news == seen;
        match deadline.map(|deadline| deadline - Moment::now()) {
            Some(left) if left.is_zero() => return None,
            Some(left) => drop(BELL.wait_timeout_while(lock(&NEWS), left, no_news)),
            None => drop(BELL.wait_while(lock(&NEWS), no_news)),
        }
    }
}

/// Counts a Ctrl-C or its like.
pub fn interrupt() {
    INTERRUPTS.fetch_add(1, Ordering::SeqCst);
    notify();
}

pub fn interrupt_count() -> usize {
    INTERRUPTS.load(Ordering::SeqCst)
}

/// The user asked us to stop.
pub fn interrupted() -> bool {
    interrupt_count() > 0
}

/// The user asked twice, so nothing gets a grace period.
pub fn interrupted_twice() -> bool {
    interrupt_count() > 1
}
