//! The messages between the runner and a keeper.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::platform::topology::Pinning;
use crate::platform::{Cgroup, LaunchedProcess, ReapedProcess, Signal};
use crate::process::output::Stream;

/// The hidden subcommand that makes this binary a keeper.
pub const SUBCOMMAND: &str = "__keeper";

/// A program to launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The executable and its arguments. It is never empty.
    pub command: Vec<String>,
    /// The whole environment. Nothing is inherited.
    #[serde(with = "super::environment_encoding")]
    pub env: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub pinning: Option<Pinning>,
    pub streams: StandardStreams,
}

/// Where a program's standard streams lead. By default it has no input, and its output is captured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StandardStreams {
    /// The file that it reads as its standard input.
    pub input: Option<PathBuf>,
    /// The streams that lead to the null device.
    pub discarded: Vec<Stream>,
}

impl Program {
    /// The executable, as the command gives it.
    pub fn name(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }
}

/// A message from the runner to the keeper.
#[derive(Serialize, Deserialize)]
pub enum KeeperRequest {
    /// Launch the program, inside the cgroup if that can be created.
    Launch(Program, Option<Cgroup>),
    /// Get ready for another launch, once the tree is empty. The descriptors for its stdout and
    /// stderr come with this request.
    Reset,
    /// Signal the launched process or, once that has been reaped, all the processes that it left.
    Signal(Signal),
    /// Answer with [`KeeperEvent::Synced`].
    Sync,
}

/// A message from the keeper to the runner.
#[derive(Serialize, Deserialize)]
pub enum KeeperEvent {
    /// The program's CPUs and memory nodes, as read back from the kernel.
    Pinned(Pinning),
    Started(LaunchedProcess),
    NotStarted(LaunchFailure),
    Reaped(Box<ReapedProcess>),
    /// The last process of the tree has been reaped.
    Empty,
    /// Events arrive in order, so all that was reaped before the `Sync` request has been reported.
    Synced,
}

/// Why a keeper did not launch its program. The system's errors are carried as text, because
/// `io::Error` cannot be serialized.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum LaunchFailure {
    #[error("cannot apply `placement`: {0}")]
    Pinning(String),
    #[error("cannot read its `stdin`, {}: {error}", .path.display())]
    Input { path: PathBuf, error: String },
    #[error("{0}")]
    Spawn(String),
    /// The runner concludes this itself, when the socket closes without an answer.
    #[error("its keeper process died")]
    KeeperDied,
}
