//! What the engine tells whoever shows its progress, here or on another machine.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::results::RunStatus;

#[derive(Serialize, Deserialize)]
pub enum Event {
    Hashing(PathBuf),
    /// A line that should stay on the screen.
    Notice(String),
    /// `left` is what this run and the later ones take for certain.
    RunStarted {
        subject: String,
        round: u32,
        number: usize,
        total: usize,
        left: Duration,
    },
    Stage {
        name: String,
        length: Option<Duration>,
    },
    /// It is stored by now.
    RunEnded {
        status: RunStatus,
        reason: Option<String>,
    },
}

pub trait Observer: Sync {
    fn on_event(&self, event: Event);
}
