//! The keeper: a second process of this binary under which one tree lives.
//!
//! It adopts the tree's orphans, reads each exit, and kills what is left when the runner hangs up.

mod serve;

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
pub use serve::serve;

use crate::platform::topology::Pinning;
use crate::platform::{Cgroup, Moment, ProcessId, ReapedProcess, Signal};

pub const SUBCOMMAND: &str = "__keeper";

/// A program to start, with the whole of its environment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// Not empty.
    pub command: Vec<String>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub pinning: Option<Pinning>,
}

impl Program {
    pub fn name(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum KeeperRequest {
    Launch(Program, Option<Cgroup>),
    /// To the launched process while it lives, and to all that it left behind after that.
    Signal(Signal),
    /// Asks for `Synced`, which comes after word of everything reaped so far.
    Sync,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaunchedProcess {
    pub process: ProcessId,
    pub at: Moment,
    pub in_cgroup: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum KeeperEvent {
    /// As the kernel told it back.
    Pinned(Pinning),
    Started(LaunchedProcess),
    NotStarted(String),
    Reaped(Box<ReapedProcess>),
    Empty,
    Synced,
}
