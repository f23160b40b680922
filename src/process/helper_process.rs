//! Starts a helper process (such as a keeper or the watchdog), and exchanges messages with it.
//!
//! A helper is this same binary, run with a hidden subcommand. Its stdin is a socket, which carries
//! JSON lines in both directions. When the runner dies, however it dies, the helper reads
//! end-of-file and can clean up.

use std::io::{self, BufRead, Write};
use std::os::fd::BorrowedFd;
use std::process::{Child, Command};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::helper_registry;
use crate::platform::ipc::{self, Socket};
use crate::platform::{self, open_files, process_control};

/// Starts this binary with the hidden `subcommand`, after `configure` has adjusted the command.
/// Returns the helper and the runner's end of the socket.
pub fn spawn(
    subcommand: &str,
    configure: impl FnOnce(&mut Command),
) -> io::Result<(Child, Socket)> {
    let (runner_end, helper_end) = Socket::pair()?;
    let mut command = Command::new(platform::own_executable());
    process_control::set_arg0(&mut command, "runner");
    command.arg(subcommand);
    command.stdin(ipc::socket_as_stdio(helper_end));
    open_files::pass_on_original_limit(&mut command);
    configure(&mut command);
    let helper = helper_registry::spawn_and_register(&mut command)?;
    Ok((helper, runner_end))
}

/// In a helper, returns its end of the socket.
pub fn inherited() -> io::Result<Socket> {
    ipc::stdin_as_socket()
}

pub fn send(socket: &Socket, message: &impl Serialize) -> io::Result<()> {
    send_all(socket, std::slice::from_ref(message))
}

/// Sends the messages in one write, so that the other process wakes once.
pub fn send_all(mut socket: &Socket, messages: &[impl Serialize]) -> io::Result<()> {
    socket.write_all(&encode(messages)?)
}

pub fn send_with_descriptors(
    socket: &Socket,
    message: &impl Serialize,
    descriptors: [BorrowedFd; 2],
) -> io::Result<()> {
    ipc::send_with_descriptors(socket, &encode(&[message])?, descriptors)
}

fn encode(messages: &[impl Serialize]) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for message in messages {
        serde_json::to_writer(&mut lines, message)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

/// Waits for the next message. Returns `None` once the other process is gone.
pub fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> Option<T> {
    let mut line = String::new();
    socket.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
