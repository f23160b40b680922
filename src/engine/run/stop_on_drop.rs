//! Tells background threads to stop when their owner goes out of scope.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::process::wait;

/// Sets its [`StopFlag`] when it is dropped, and wakes the waiting threads so that they see it.
/// Threads are therefore also stopped by an early return or a panic.
#[derive(Default)]
pub struct StopOnDrop(StopFlag);

impl StopOnDrop {
    /// A copy of the flag, to give to a thread.
    pub fn flag(&self) -> StopFlag {
        self.0.clone()
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.is_set.store(true, Ordering::SeqCst);
        wait::notify();
    }
}

/// A thread's view of a [`StopOnDrop`].
#[derive(Clone, Default)]
pub struct StopFlag {
    is_set: Arc<AtomicBool>,
}

impl StopFlag {
    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::SeqCst)
    }
}
