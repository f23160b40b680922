//! What the engine tells whoever shows its progress.

use std::path::Path;
use std::time::Duration;

use crate::results::RunRecord;

pub enum Event<'a> {
    Hashing(&'a Path),
    /// A line that should stay on the screen.
    Notice(&'a str),
    /// `left` is what this run and the later ones take for certain.
    RunStarted {
        run: &'a RunRecord,
        number: usize,
        total: usize,
        left: Duration,
    },
    Stage {
        name: &'a str,
        length: Option<Duration>,
    },
    RunEnded(&'a RunRecord),
}

pub trait Observer: Sync {
    fn see(&self, event: Event);
}
