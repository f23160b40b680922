//! Messages between the runner and a helper process of this binary: JSON lines on the helper's stdin,
//! which is a socket. The helper sees the end of its input when the runner dies, however it dies.

use std::io::{self, BufRead, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wait::lock;
use crate::platform::{self, Pid, ProcessId};

/// Those that may not have been reaped yet.
static HELPERS: std::sync::Mutex<Vec<Pid>> = std::sync::Mutex::new(Vec::new());

/// Starts this binary with the hidden `subcommand`.
pub fn spawn(
    subcommand: &str,
    prepare: impl FnOnce(&mut Command),
) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(platform::own_executable());
    prepare(
        command
            .arg0("runner")
            .arg(subcommand)
            .stdin(OwnedFd::from(theirs)),
    );
    let mut helpers = lock(&HELPERS);
    let helper = command.spawn()?;
    helpers.retain(|pid| platform::process_cpu_time(*pid).is_some());
    helpers.push(helper.id() as Pid);
    Ok((helper, ours))
}

/// What a dead keeper has left to us. A child from before its start, `since`, came with an `exec` and is not ours.
pub(super) fn orphans(since: u64) -> Vec<ProcessId> {
    let helpers = lock(&HELPERS);
    platform::children_in_other_sessions()
        .into_iter()
        .filter(|child| child.start >= since && !helpers.contains(&child.pid))
        .collect()
}

/// The helper's end.
pub fn inherited() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// `None` once the other side is gone.
pub fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> Option<T> {
    let mut line = String::new();
    socket.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
