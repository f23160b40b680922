//! The file in which one output stream is stored, up to a size limit.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::line::Stream;

/// A log file ends with a note at this size. Subscribers still receive every line.
const MAX_LOG_MIB: u64 = 64;
const MAX_LOG_BYTES: u64 = MAX_LOG_MIB * 1024 * 1024;

/// Why a log file does not hold all of its stream.
#[derive(Debug, thiserror::Error)]
pub enum LogFileError {
    #[error("the {} log was truncated at {MAX_LOG_MIB} MiB", .stream.name())]
    TooLarge { stream: Stream },
    #[error("the {} log is incomplete: {cause}", .stream.name())]
    WriteFailed { stream: Stream, cause: io::Error },
}

pub struct OutputLogFile {
    file: File,
    stream: Stream,
    bytes_received: u64,
}

impl OutputLogFile {
    /// Opens `path` for appending, so that both streams can share one file.
    pub fn open(path: &Path, stream: Stream) -> io::Result<Self> {
        Ok(Self {
            file: File::options().create(true).append(true).open(path)?,
            stream,
            bytes_received: 0,
        })
    }

    /// Appends `bytes`. After an error, nothing more should be appended.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), LogFileError> {
        let stream = self.stream;
        self.bytes_received += bytes.len() as u64;
        if self.bytes_received > MAX_LOG_BYTES {
            let error = LogFileError::TooLarge { stream };
            let _ = writeln!(self.file, "\n[runner: {error}]");
            return Err(error);
        }
        self.file
            .write_all(bytes)
            .map_err(|cause| LogFileError::WriteFailed { stream, cause })
    }
}
