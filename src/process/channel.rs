//! Messages between the runner and a helper process of this binary: JSON lines on the helper's stdin,
//! which is a socket. The helper sees the end of its input when the runner dies, however it dies.

use std::io::{self, BufRead, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform;

/// Starts this binary with the hidden `subcommand`.
pub fn spawn(subcommand: &str, prepare: impl FnOnce(&mut Command)) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(platform::own_executable());
    prepare(command.arg0("runner").arg(subcommand).stdin(OwnedFd::from(theirs)));
    Ok((command.spawn()?, ours))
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
