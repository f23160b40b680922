//! The file lock that lets only one `apply` at a time measure on a host.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::busy_host::{HostObstacle, wait_until_clear};
use crate::engine::apply_abort::ApplyAbort;
use crate::engine::event::Observer;
use crate::platform::files;
use crate::units::Span;

/// The lock is not under `TMPDIR`, because that differs between users and between jobs.
const DEFAULT_LOCK_PATH: &str = "/tmp/perf-runner.lock";
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The outcome of waiting for the host lock.
pub struct HostLock {
    /// The lock is held until this file and all its duplicates are closed.
    pub file: File,
    /// Set if the wait timed out or was interrupted. The caller must then not measure.
    pub abort: Option<ApplyAbort>,
}

pub fn host_lock_path() -> PathBuf {
    match std::env::var_os("RUNNER_LOCK") {
        Some(path) => PathBuf::from(path),
        None => PathBuf::from(DEFAULT_LOCK_PATH),
    }
}

/// Waits up to `timeout` for other `apply`s on this host to end.
pub fn acquire_host_lock(timeout: Span, observer: &dyn Observer) -> Result<HostLock> {
    let path = host_lock_path();
    let file = open_lock_file(&path).with_context(|| {
        format!(
            "cannot open the lock file {}; set RUNNER_LOCK to use another path",
            path.display()
        )
    })?;
    let abort = wait_until_clear(timeout, POLL_INTERVAL, observer, || try_lock(&file)).err();
    Ok(HostLock { file, abort })
}

/// Opens the file for reading, which is enough to lock it. A new file is made readable by all
/// users, whatever the umask.
fn open_lock_file(path: &Path) -> io::Result<File> {
    if let Ok(created) = File::create_new(path) {
        created.set_permissions(files::permissions(0o644))?;
    }
    files::open_no_follow(path)
}

/// Takes the lock if it is free. Only another holder is an obstacle: where locking fails for any
/// other reason, the `apply` goes ahead without the lock.
fn try_lock(file: &File) -> Option<HostObstacle> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Some(HostObstacle::AnotherApply),
        Ok(()) | Err(TryLockError::Error(_)) => None,
    }
}
