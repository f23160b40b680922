//! The file in which an output stream is stored, up to a limit on that file and on all logs.
//!
//! Several streams can share a file, as all `exec` steps of a run do, so the limit is on the file's
//! size and not on what one stream has written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

/// A log file ends with a note at this size. Subscribers still receive every line.
const MAX_LOG_MIB: u64 = 64;
const MAX_LOG_BYTES: u64 = MAX_LOG_MIB << 20;
const MAX_TOTAL_GIB: u64 = 4;
/// Once all logs together have reached their limit, each still gets this much.
const MIN_LOG_KIB: u64 = 64;

/// The bytes that this process has written to all its logs.
static TOTAL_BYTES: AtomicU64 = AtomicU64::new(0);

/// Why a log file does not hold all of its streams. `name` is the file's name without `.log`.
#[derive(Debug, thiserror::Error)]
pub enum LogFileError {
    #[error("the {name} log was truncated at {MAX_LOG_MIB} MiB")]
    TooLarge { name: String },
    #[error("the {name} log was truncated, because all logs together reached {MAX_TOTAL_GIB} GiB")]
    TotalTooLarge { name: String },
    #[error("the {name} log is incomplete: {cause}")]
    WriteFailed { name: String, cause: io::Error },
}

impl LogFileError {
    /// The error for the log at `path`, if it was truncated at the limit on one file.
    pub fn of_full_log(path: &Path) -> Option<Self> {
        let is_full = fs::metadata(path).ok()?.len() > MAX_LOG_BYTES;
        is_full.then(|| Self::TooLarge {
            name: log_name(path),
        })
    }
}

fn log_name(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

pub struct OutputLogFile {
    file: File,
    name: String,
    total_bytes: &'static AtomicU64,
}

impl OutputLogFile {
    /// Opens `path` for appending, so that several streams can share one file.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: File::options().create(true).append(true).open(path)?,
            name: log_name(path),
            total_bytes: &TOTAL_BYTES,
        })
    }

    /// Appends `bytes`. After an error, nothing more should be appended.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), LogFileError> {
        if bytes.is_empty() {
            return Ok(());
        }
        let is_total_reached = self.total_bytes.load(Ordering::Relaxed) >= MAX_TOTAL_GIB << 30;
        let limit = if is_total_reached {
            MIN_LOG_KIB << 10
        } else {
            MAX_LOG_BYTES
        };
        let length = self
            .file
            .metadata()
            .map_err(|cause| self.write_failed(cause))?
            .len();
        let room = limit.saturating_sub(length) as usize;
        let kept = &bytes[..bytes.len().min(room)];
        self.file
            .write_all(kept)
            .map_err(|cause| self.write_failed(cause))?;
        self.total_bytes
            .fetch_add(kept.len() as u64, Ordering::Relaxed);
        if kept.len() == bytes.len() {
            return Ok(());
        }

        let name = self.name.clone();
        let error = if is_total_reached {
            LogFileError::TotalTooLarge { name }
        } else {
            LogFileError::TooLarge { name }
        };
        // The note takes the file past its limit, which tells the other streams not to repeat it.
        if length <= limit {
            let _ = writeln!(self.file, "\n[runner: {error}]");
        }
        Err(error)
    }

    fn write_failed(&self, cause: io::Error) -> LogFileError {
        let name = self.name.clone();
        LogFileError::WriteFailed { name, cause }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_the_limit_on_all_logs_each_keeps_only_its_start_and_one_note() {
        static ALMOST_REACHED: AtomicU64 = AtomicU64::new((MAX_TOTAL_GIB << 30) - 1);
        let dir = tempfile::tempdir().unwrap();
        let open = |name| OutputLogFile {
            total_bytes: &ALMOST_REACHED,
            ..OutputLogFile::open(&dir.path().join(name)).unwrap()
        };
        let output = vec![b'x'; 100 << 10];
        open("first.log").append(&output).unwrap();
        for _ in 0..2 {
            let error = open("second.log").append(&output).unwrap_err();
            assert!(matches!(error, LogFileError::TotalTooLarge { .. }));
        }
        let text = fs::read_to_string(dir.path().join("second.log")).unwrap();
        assert_eq!(text.matches('x').count(), 64 << 10);
        assert_eq!(text.matches("[runner: ").count(), 1);
    }
}
