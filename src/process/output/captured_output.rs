//! The shared handle on a program's output, and the background thread that reads it.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::last_lines::LastLines;
use super::line::{OutputLine, Stream};
use super::log_file::OutputLogFile;
use super::stream_reader::{OutputSink, OutputStreamReader};
use crate::platform::{self, Moment, ipc};
use crate::process::wait::lock;

/// This many reads take more than a pipe can hold. The limit matters if the program never stops
/// writing.
const MAX_READS_TO_DRAIN: usize = 32;

/// The stdout and stderr of one process tree. Clones refer to the same output.
#[derive(Clone, Default)]
pub struct CapturedOutput {
    state: Arc<Mutex<CaptureState>>,
    reader_thread: Arc<Mutex<Option<OutputReaderThread>>>,
}

/// The descriptors that a program is given as its stdout and stderr.
pub struct OutputWriters {
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Default)]
struct CaptureState {
    /// The paths for stdout and stderr, in that order.
    log_paths: Option<[PathBuf; 2]>,
    readers: Vec<OutputStreamReader>,
    sink: OutputSink,
}

struct OutputReaderThread {
    handle: JoinHandle<()>,
    /// Closing this pipe makes the thread return.
    stop_pipe: PipeWriter,
}

impl CapturedOutput {
    /// Returns an output whose stdout and stderr are appended to these files, in that order.
    pub fn with_log_files(log_paths: [PathBuf; 2]) -> Self {
        let state = CaptureState {
            log_paths: Some(log_paths),
            ..CaptureState::default()
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            reader_thread: Arc::default(),
        }
    }

    /// Calls `callback` for each line from now on. It runs with this output locked, so it must not
    /// call the output's methods.
    pub fn subscribe(&self, callback: impl FnMut(&OutputLine) + Send + 'static) {
        lock(&self.state).sink.subscribers.add(Box::new(callback));
    }

    /// Delivers a line from another source, such as a followed file, as if it came from stdout.
    pub fn publish(&self, text: &str, at: Moment) {
        let subscribers = &mut lock(&self.state).sink.subscribers;
        subscribers.deliver(text, at, Stream::Stdout);
    }

    /// Starts the reader thread, and returns the descriptors for the program to write to. With
    /// `use_terminal`, stdout is a pseudo-terminal instead of a pipe.
    pub fn start_capture(&self, use_terminal: bool) -> io::Result<OutputWriters> {
        let (stdout_reader, stdout_writer) = if use_terminal {
            platform::open_pty()?
        } else {
            open_pipe()?
        };
        let (stderr_reader, stderr_writer) = open_pipe()?;
        let (stop_reader, stop_pipe) = io::pipe()?;

        let mut state = lock(&self.state);
        let descriptors = [
            state.add_reader(stdout_reader, Stream::Stdout)?,
            state.add_reader(stderr_reader, Stream::Stderr)?,
        ];
        let thread_state = self.state.clone();
        let handle = std::thread::Builder::new()
            .spawn(move || read_until_stopped(&thread_state, &descriptors, &stop_reader))?;
        *lock(&self.reader_thread) = Some(OutputReaderThread { handle, stop_pipe });
        Ok(OutputWriters {
            stdout: stdout_writer,
            stderr: stderr_writer,
        })
    }

    /// Reads and delivers what has been printed so far, without waiting for the reader thread.
    pub fn read_pending(&self) {
        lock(&self.state).read_available(MAX_READS_TO_DRAIN);
    }

    /// Stops the reader thread, and reads what is left. It does not wait for end-of-file, because a
    /// process outside the tree may still have the pipe open.
    pub fn finish_capture(&self) {
        if let Some(thread) = lock(&self.reader_thread).take() {
            drop(thread.stop_pipe);
            let _ = thread.handle.join();
        }
        self.read_pending();
        let state = &mut *lock(&self.state);
        for reader in state.readers.drain(..) {
            reader.finish(&mut state.sink);
        }
    }

    /// Returns the last lines that were printed, including any that have no newline yet.
    pub fn last_lines(&self) -> LastLines {
        self.read_pending();
        let state = lock(&self.state);
        let mut lines = state.sink.subscribers.recent_lines();
        let readers = state.readers.iter();
        lines.extend(readers.filter_map(OutputStreamReader::partial_line));
        LastLines(lines)
    }

    /// Returns a note for each log file that is incomplete.
    pub fn notes(&self) -> Vec<String> {
        let log_errors = &lock(&self.state).sink.log_errors;
        log_errors.iter().map(ToString::to_string).collect()
    }
}

impl CaptureState {
    /// Adds a reader for `descriptor`. Returns a duplicate of the descriptor, on which the reader
    /// thread can wait without holding the lock.
    fn add_reader(&mut self, descriptor: OwnedFd, stream: Stream) -> io::Result<OwnedFd> {
        ipc::set_nonblocking(&descriptor)?;
        let duplicate = descriptor.try_clone()?;
        let log_file = match self.log_path(stream) {
            Some(path) => Some(OutputLogFile::open(path)?),
            None => None,
        };
        self.readers
            .push(OutputStreamReader::new(descriptor, stream, log_file));
        Ok(duplicate)
    }

    fn log_path(&self, stream: Stream) -> Option<&Path> {
        let [stdout_path, stderr_path] = self.log_paths.as_ref()?;
        match stream {
            Stream::Stdout => Some(stdout_path),
            Stream::Stderr => Some(stderr_path),
        }
    }

    fn read_available(&mut self, max_reads_per_stream: usize) {
        for reader in &mut self.readers {
            reader.read_available(max_reads_per_stream, &mut self.sink);
        }
    }
}

/// Returns the reading end and the writing end of a new pipe.
fn open_pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((reader.into(), writer.into()))
}

/// The body of the reader thread. `descriptors` are duplicates of those of `state.readers`.
fn read_until_stopped(state: &Mutex<CaptureState>, descriptors: &[OwnedFd], stop: &PipeReader) {
    loop {
        let mut polled = vec![stop.as_fd()];
        for (descriptor, reader) in descriptors.iter().zip(&lock(state).readers) {
            // A stream that has ended is always readable, so polling it would be a busy loop.
            if reader.is_open() {
                polled.push(descriptor.as_fd());
            }
        }
        let Ok(readable) = ipc::wait_until_readable(&polled) else {
            return;
        };
        let must_stop = readable.first() == Some(&true);
        if must_stop {
            return;
        }
        // One read at a time releases the lock often, and keeps one stream from starving the other.
        lock(state).read_available(1);
    }
}
