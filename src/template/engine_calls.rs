//! Lets another thread see whether a job is inside the template engine, and whether it is stuck there.

use std::sync::atomic::{AtomicU64, Ordering};

/// Goes up when a call starts and when it ends, so it is odd during one.
static CALL_COUNTER: AtomicU64 = AtomicU64::new(0);

/// Runs `call`, which compiles or evaluates a template. Compiling can be slow too, because it
/// evaluates the constant expressions.
pub fn watched<T>(call: impl FnOnce() -> T) -> T {
    CALL_COUNTER.fetch_add(1, Ordering::Relaxed);
    let result = call();
    CALL_COUNTER.fetch_add(1, Ordering::Relaxed);
    result
}

/// A number that identifies the call in progress, if there is one. It is meaningful as long as only
/// one thread uses templates.
pub fn current_engine_call() -> Option<u64> {
    let count = CALL_COUNTER.load(Ordering::Relaxed);
    (count % 2 == 1).then_some(count)
}
