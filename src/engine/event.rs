//! The progress events that the engine sends to an observer, here or on another machine.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::platform::ProcessExit;
use crate::results::RunStatus;

/// Something that happened during an `apply`.
#[derive(Serialize, Deserialize)]
pub enum Event {
    /// An artifact or input is about to be hashed, which can take a while.
    Hashing(PathBuf),
    /// A line that should stay on the screen.
    Notice(String),
    /// One of `protocol.warmup_runs` has started, for this arm and case.
    WarmupRunStarted { subject: String },
    RunStarted {
        /// The arm, or the arms that run together, followed by the case if there is one.
        subject: String,
        round: u32,
        /// The run's number, counted from 1.
        number: usize,
        /// The number of the last run that is due so far.
        total: usize,
        /// The least time that this run and the later ones will take.
        left: Duration,
    },
    /// A stage such as the warm-up has begun. It has a `length` if that is known in advance.
    Stage {
        name: String,
        length: Option<Duration>,
    },
    /// The run has ended and its record is stored.
    RunEnded {
        /// The run's arm, if several were started together.
        arm: Option<String>,
        status: RunStatus,
        reason: Option<String>,
        /// How the app exited, if that exit is what failed the run.
        app_exit: Option<ProcessExit>,
    },
    /// The gates have been judged after `rounds` rounds, and more rounds follow.
    StillUndecided {
        rounds: u32,
        /// A line with the estimate and the interval of each regression gate.
        gates: Vec<String>,
    },
}

/// Receives events, for example to draw a progress bar.
pub trait Observer: Sync {
    fn on_event(&self, event: Event);
}
