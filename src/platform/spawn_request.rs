//! What a keeper asks the system to start, and what comes of it.

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::clock::Moment;
use super::process_id::ProcessId;

pub struct SpawnRequest<'a> {
    /// A name without a slash is looked up in the `PATH` of `env`.
    pub program: &'a str,
    pub arguments: &'a [String],
    /// The whole environment.
    pub env: &'a [(OsString, OsString)],
    pub cwd: &'a Path,
    /// Its stdin, stdout and stderr. None of them may have the number of one that comes before it.
    pub streams: [BorrowedFd<'a>; 3],
}

/// The process that a keeper launched.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaunchedProcess {
    pub process: ProcessId,
    /// The time just before it was created.
    pub at: Moment,
    /// It was launched into the requested cgroup.
    pub in_cgroup: bool,
}
