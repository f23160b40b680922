//! How the caller of `apply` follows its progress.

use std::path::Path;

use crate::engine::{ApplyAbort, Observer};

/// Receives the engine's events, and is told when measuring starts and ends. The methods are
/// called in the order in which they are listed. Before them come the events of cleaning up after an
/// `apply` that was killed, and if that fails, only [`on_abort`](Self::on_abort) is called.
pub trait ApplyObserver: Observer {
    /// The request is accepted, and the engine's events are about to begin.
    fn on_measuring_started(&self) {}

    /// No more events will come. Judging, which can take a while, has not begun.
    fn on_measuring_ended(&self) {}

    /// Measuring stopped early. `resumable_dir` is the results folder, if it can be resumed.
    fn on_abort(&self, _abort: &ApplyAbort, _resumable_dir: Option<&Path>) {}
}
