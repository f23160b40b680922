//! The file in which this process notes every process that it starts, so that another one can clean
//! up if it is killed.
//!
//! There is one log for the whole process, because steps and collectors start keepers from many
//! threads. Writing is best effort: a full disk must not stop a teardown command from starting.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::wait::lock;
use crate::platform::{self, Moment, ProcessId};

/// The entries of processes that have ended do no harm, and truncating a file is slow. This leaves
/// half of a block of the disk free.
const MAX_STALE_BYTES: u64 = 2048;

/// One line of the log.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum LaunchLogEntry {
    Keeper(ProcessId),
    /// A program that a keeper has launched.
    Program(ProcessId),
    /// A teardown command, which may go on until it times out.
    Detached {
        process: ProcessId,
        deadline: Option<Moment>,
    },
}

struct OpenLaunchLog {
    file: File,
    process_tag: u64,
}

static LOG: Mutex<Option<OpenLaunchLog>> = Mutex::new(None);

/// From now on, appends to the log at `path` and gives every keeper `process_tag`.
pub fn open(path: &Path, process_tag: u64) -> io::Result<()> {
    let file = File::options().create(true).append(true).open(path)?;
    *lock(&LOG) = Some(OpenLaunchLog { file, process_tag });
    Ok(())
}

pub fn close() {
    *lock(&LOG) = None;
}

/// Forgets the entries so far, if there are many. Call this when all their processes have ended.
pub fn clear() {
    if let Some(log) = &mut *lock(&LOG)
        && log
            .file
            .metadata()
            .is_ok_and(|file| file.len() == 0 || file.len() > MAX_STALE_BYTES)
    {
        let _ = log.file.set_len(0);
        // One byte takes a block of the disk, which has room for later entries if the disk fills.
        let _ = log.file.write_all(b"\n");
    }
}

/// Notes a process. A keeper is also tagged, and passes its tag on to all that it starts.
pub(super) fn append(entry: LaunchLogEntry) {
    let Some(log) = &mut *lock(&LOG) else {
        return;
    };
    if let LaunchLogEntry::Keeper(keeper) = entry {
        platform::tag_process(keeper.pid, log.process_tag);
    }
    if let Ok(line) = serde_json::to_string(&entry) {
        let _ = log.file.write_all((line + "\n").as_bytes());
    }
}

/// The entries of the log at `path`, without any line that a kill cut off.
pub fn read(path: &Path) -> Vec<LaunchLogEntry> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}
