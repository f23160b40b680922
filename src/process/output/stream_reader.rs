//! Reads one output stream: it splits the bytes into lines, and logs them without secrets.

use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use super::line::Stream;
use super::line_splitter::LineSplitter;
use super::log_file::{LogFileError, OutputLogFile};
use super::subscribers::{LineSubscribers, MAX_QUOTED_LINE_BYTES};
use crate::platform::{Moment, ipc};
use crate::template::secret::{self, Redactor};

/// The default capacity of a pipe on Linux.
const READ_BUFFER_BYTES: usize = 64 * 1024;

/// Where the readers of both streams send their results.
#[derive(Default)]
pub struct OutputSink {
    pub subscribers: LineSubscribers,
    pub log_errors: Vec<LogFileError>,
}

/// The reading end of one pipe or pseudo-terminal.
pub struct OutputStreamReader {
    /// It is in non-blocking mode.
    descriptor: OwnedFd,
    stream: Stream,
    is_open: bool,
    redactor: Redactor,
    splitter: LineSplitter,
    /// It is `None` if the stream is not logged, and after the log has had an error.
    log_file: Option<OutputLogFile>,
}

impl OutputStreamReader {
    pub fn new(descriptor: OwnedFd, stream: Stream, log_file: Option<OutputLogFile>) -> Self {
        Self {
            descriptor,
            stream,
            is_open: true,
            redactor: Redactor::default(),
            splitter: LineSplitter::default(),
            log_file,
        }
    }

    /// Whether some process may still write to the stream.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// The start of a line that has not ended yet, such as a prompt.
    pub fn partial_line(&self) -> Option<String> {
        let line = secret::redact_truncated(&self.splitter.partial_line()?);
        Some(secret::redacted_excerpt(&line, MAX_QUOTED_LINE_BYTES))
    }

    /// Reads until no more is available, but at most `max_reads` times. It never blocks.
    pub fn read_available(&mut self, max_reads: usize, sink: &mut OutputSink) {
        let mut buffer = [const { MaybeUninit::uninit() }; READ_BUFFER_BYTES];
        for _ in 0..max_reads {
            let read_at = Moment::now();
            match ipc::read_into(&self.descriptor, &mut buffer) {
                Ok(bytes) if !bytes.is_empty() => {
                    self.splitter.feed(bytes, |text| {
                        sink.subscribers.deliver(text, read_at, self.stream)
                    });
                    let redacted = self.redactor.redact_chunk(bytes);
                    self.log(&redacted, sink);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // A pipe reports its end as an empty read, and a pseudo-terminal as an error.
                Ok(_) | Err(_) => {
                    self.is_open = false;
                    return;
                }
            }
        }
    }

    /// Passes on the bytes that the redactor held back, and a last line that has no line ending.
    pub fn finish(mut self, sink: &mut OutputSink) {
        let held_back = self.redactor.finish();
        self.log(&held_back, sink);
        self.splitter
            .flush(|text| sink.subscribers.deliver(text, Moment::now(), self.stream));
    }

    fn log(&mut self, bytes: &[u8], sink: &mut OutputSink) {
        if let Some(log_file) = &mut self.log_file
            && let Err(error) = log_file.append(bytes)
        {
            sink.log_errors.push(error);
            self.log_file = None;
        }
    }
}
