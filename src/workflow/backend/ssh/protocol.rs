//! The messages between the client and the agent, and how they are framed.
//!
//! Each message is a line of JSON, and some are followed by the bytes of a file. No part of a
//! scenario goes on a command line, where the remote shell would split it. The order is:
//!
//! 1. The agent sends its version, and the client sends the request.
//! 2. The agent lists the files that it lacks, and the client sends their contents.
//! 3. The agent sends events and result files, and the client sends heartbeats and interrupts.
//! 4. The agent says how the measurement ended, and the client confirms that it has the results.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file_sync::SyncEntry;
use crate::engine::{ApplyAbort, Event, JobSpec};
use crate::platform::files;
use crate::results::StoredBaseline;

/// The hidden subcommand that makes the runner act as the agent.
pub const AGENT_SUBCOMMAND: &str = "__agent";
pub const RUNNER_VERSION: &str = env!("CARGO_PKG_VERSION");

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// After this long without a message the connection counts as lost, because a network can fail
/// without either end being told.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// The client's first message: the scenario to measure.
#[derive(Serialize, Deserialize)]
pub struct AgentRequest {
    /// Names the agent's folder, in which a later connection finds the results again.
    #[serde(rename = "id")]
    pub work_folder_name: String,
    #[serde(rename = "assignment")]
    pub spec: JobSpec,
    #[serde(rename = "past")]
    pub stored_baseline: Option<StoredBaseline>,
    #[serde(rename = "items")]
    pub files: Vec<SyncEntry>,
    /// Environment variables for the agent to set, as names and values.
    pub secrets: Vec<(String, String)>,
    /// The agent has sent results before, so it must still have its copy of them.
    #[serde(rename = "begun")]
    pub is_resuming: bool,
}

/// What the client sends after the request.
#[derive(Serialize, Deserialize)]
pub enum ClientMessage {
    /// This many bytes follow. They are the next of the files that the agent asked for.
    #[serde(rename = "Content")]
    FileContent(u64),
    Heartbeat,
    Interrupt,
    /// All the results have arrived, so the agent may delete its copy.
    #[serde(rename = "Received")]
    ResultsReceived,
}

/// What the agent sends.
#[derive(Serialize, Deserialize)]
pub enum AgentMessage {
    Version(String),
    /// The indexes, in the request, of the files whose contents the agent does not have.
    #[serde(rename = "Lacking")]
    MissingFiles(Vec<usize>),
    Event(Event),
    /// This many bytes follow. They are the file at this path within the results folder.
    File(PathBuf, u64),
    /// The measurement is over. `None` means that every planned run took place.
    Ended(Option<ApplyAbort>),
}

/// Writes one message. A newline goes before it too, in case a login script left a line open.
pub fn send(writer: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let line = format!("\n{}\n", serde_json::to_string(message)?);
    writer.write_all(line.as_bytes())?;
    writer.flush()
}

/// Reads the next message, or returns `None` when the connection has ended. Other lines, such as
/// the output of a login script, are skipped.
pub fn receive<T: DeserializeOwned>(reader: &mut impl BufRead) -> Option<T> {
    reader
        .split(b'\n')
        .map_while(Result::ok)
        .find_map(|line| serde_json::from_slice(&line).ok())
}

/// Sends the message that `header` makes from the file's length, and then that many bytes.
pub fn send_file<M: Serialize>(
    writer: &mut impl Write,
    path: &Path,
    header: impl FnOnce(u64) -> M,
) -> io::Result<()> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    send(writer, &header(length))?;
    // A file that shrinks meanwhile is padded with zeros, or the other end would take the next
    // message for a part of it.
    io::copy(&mut file.chain(io::repeat(0)).take(length), writer)?;
    writer.flush()
}

/// Stores the next `length` bytes at `path`. The file appears whole or not at all. If the
/// connection ends first, the error's cause is [`io::ErrorKind::UnexpectedEof`].
pub fn receive_file(reader: &mut impl Read, length: u64, path: &Path) -> Result<()> {
    write_atomically(reader, length, path)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn write_atomically(reader: &mut impl Read, length: u64, path: &Path) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir)?;
    // A temporary file is private by default, but this one should get the usual permissions.
    let mut partial = tempfile::Builder::new()
        .permissions(files::permissions(0o666))
        .tempfile_in(dir)?;
    if io::copy(&mut reader.take(length), &mut partial)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    partial.persist(path)?;
    Ok(())
}
