//! What the two ends of an SSH connection say: JSON lines, some of them followed by a file's bytes. Nothing of a
//! scenario is on a command line, where the remote shell would split it.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cargo::Item;
use crate::engine::{ApplyAbort, Event, JobSpec};
use crate::results::history::StoredBaseline;

pub const HEARTBEAT: Duration = Duration::from_secs(2);
/// A network can go without either end being told.
pub const SILENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// Names the folder on the remote, in which a later connection finds the results again.
    pub id: String,
    pub assignment: JobSpec,
    pub past: Option<StoredBaseline>,
    pub items: Vec<Item>,
    pub secrets: Vec<(String, String)>,
    /// The remote has sent results before, so it must still have them.
    pub begun: bool,
}

/// After the request.
#[derive(Serialize, Deserialize)]
pub enum Down {
    /// That many bytes follow, for the next item that was asked for.
    Content(u64),
    Heartbeat,
    Interrupt,
    /// All the results have arrived, and the remote's copy can go.
    Received,
}

#[derive(Serialize, Deserialize)]
pub enum Up {
    Version(String),
    /// The indexes of the items whose content it lacks.
    Lacking(Vec<usize>),
    Event(Event),
    /// That many bytes follow, for this path among the results.
    File(PathBuf, u64),
    Ended(Option<ApplyAbort>),
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all(&[b"\n", &serde_json::to_vec(message)?[..], b"\n"].concat())?;
    to.flush()
}

/// `None` at the end. Other lines, such as what a login script prints, are passed over.
pub fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> Option<T> {
    from.split(b'\n')
        .map_while(Result::ok)
        .find_map(|line| serde_json::from_slice(&line).ok())
}

pub fn send_file<M: Serialize>(
    to: &mut impl Write,
    path: &Path,
    head: impl FnOnce(u64) -> M,
) -> io::Result<()> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    send(to, &head(length))?;
    // A file that shrinks meanwhile must not put the two ends out of step.
    io::copy(&mut file.chain(io::repeat(0)).take(length), to)?;
    to.flush()
}

/// The file appears whole, or not at all.
pub fn receive_file(from: &mut impl Read, length: u64, path: &Path) -> Result<()> {
    let mut write = || {
        let dir = path.parent().unwrap_or(path);
        fs::create_dir_all(dir)?;
        let mut partial = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
            .tempfile_in(dir)?;
        if io::copy(&mut from.take(length), &mut partial)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        io::Result::Ok(partial.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// `path` below `root`, whatever the other end says.
pub fn below(root: &Path, path: &Path) -> Result<PathBuf> {
    let path = path.strip_prefix("/").unwrap_or(path);
    ensure!(
        path.components()
            .all(|part| matches!(part, Component::Normal(_))),
        "{} has `..` in the middle",
        path.display()
    );
    Ok(root.join(path))
}
