//! Chooses where the output of a teardown command goes.
//!
//! A command may stop at the first line that it cannot write, as `sh -e` does. Losing its output is
//! better than leaving production down, so it gets the log only if there is room.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::template::secret;

/// How much must still fit on the log's disk.
const REQUIRED_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub enum DetachedOutput {
    Log(PathBuf),
    /// The command writes to the file itself, so its output could not be redacted.
    DiscardedForSecrets,
    DiscardedForLogError(io::Error),
}

impl DetachedOutput {
    pub fn choose(log_path: &Path) -> Self {
        if secret::any_registered() {
            return Self::DiscardedForSecrets;
        }
        match check_log(log_path) {
            Ok(()) => Self::Log(log_path.into()),
            Err(error) => Self::DiscardedForLogError(error),
        }
    }

    pub fn open(&self) -> io::Result<File> {
        match self {
            Self::Log(path) => open_log(path),
            Self::DiscardedForSecrets | Self::DiscardedForLogError(_) => {
                File::options().write(true).open("/dev/null")
            }
        }
    }
}

impl fmt::Display for DetachedOutput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Log(path) => write!(f, "its output is in {}", path.display()),
            Self::DiscardedForSecrets => {
                f.write_str("its output was discarded, because it may contain a secret")
            }
            Self::DiscardedForLogError(error) => write!(
                f,
                "its output was discarded, because the log cannot be written: {error}"
            ),
        }
    }
}

fn open_log(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

/// Writes a temporary file beside the log. The disk's free space would not tell of a quota.
fn check_log(log_path: &Path) -> io::Result<()> {
    open_log(log_path)?;
    let folder = log_path.parent().unwrap_or(log_path);
    tempfile::tempfile_in(folder)?.write_all(&vec![1; REQUIRED_BYTES])
}
