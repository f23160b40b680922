//! What a tree prints: stored in log files, and handed to listeners line by line as it arrives.

mod lines;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

pub use lines::LineSplitter;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use schemars::JsonSchema;
use serde::Deserialize;

use super::wait::lock;
use crate::platform::{self, Moment};
use crate::template::secret::{self, Redactor};

/// Past this, a log file gets a note and no more. Listeners still hear everything.
const LOG_LIMIT: u64 = 64 << 20;
const TAIL_LINES: usize = 5;
const TAIL_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct OutputLine<'a> {
    pub text: &'a str,
    /// When it arrived.
    pub at: Moment,
    pub stream: Stream,
    /// Its place among all the lines of this output.
    pub number: u64,
}

type Listener = Box<dyn FnMut(&OutputLine) + Send>;

#[derive(Default)]
struct Audience {
    listeners: Vec<Listener>,
    tail: VecDeque<String>,
    lines: u64,
}

impl Audience {
    fn hear(&mut self, text: &str, at: Moment, stream: Stream) {
        self.lines += 1;
        let line = OutputLine {
            text,
            at,
            stream,
            number: self.lines,
        };
        self.listeners
            .iter_mut()
            .for_each(|listener| listener(&line));
        let mut kept = if self.tail.len() == TAIL_LINES {
            self.tail.pop_front()
        } else {
            None
        }
        .unwrap_or_default();
        kept.clear();
        kept.push_str(&text[..text.floor_char_boundary(TAIL_BYTES)]);
        self.tail.push_back(kept);
    }
}

/// One pipe or terminal, and its log file.
struct Source {
    from: OwnedFd,
    stream: Stream,
    open: bool,
    sieve: Redactor,
    lines: LineSplitter,
    log: Option<File>,
    logged: u64,
}

#[derive(Default)]
struct Shared {
    audience: Audience,
    sources: Vec<Source>,
    logs: Option<[PathBuf; 2]>,
    notes: Vec<String>,
}

/// The reading thread, and the pipe whose closing ends it.
type Reader = (JoinHandle<()>, PipeWriter);

#[derive(Clone, Default)]
pub struct CapturedOutput {
    shared: Arc<Mutex<Shared>>,
    reader: Arc<Mutex<Option<Reader>>>,
}

impl CapturedOutput {
    /// An output that is appended to these files, for stdout and stderr.
    pub fn with_log_files(logs: [PathBuf; 2]) -> Self {
        Self {
            shared: Arc::new(Mutex::new(Shared {
                logs: Some(logs),
                ..Shared::default()
            })),
            ..Self::default()
        }
    }

    pub fn subscribe(&self, listener: impl FnMut(&OutputLine) + Send + 'static) {
        lock(&self.shared)
            .audience
            .listeners
            .push(Box::new(listener));
    }

    /// Hands a line from elsewhere, such as a file, to the listeners.
    pub fn publish(&self, text: &str, at: Moment) {
        lock(&self.shared)
            .audience
            .hear(&secret::redact(text), at, Stream::Stdout);
    }

    /// Starts reading, and returns the ends that a program writes its stdout and stderr to.
    pub(super) fn capture(&self, terminal: bool) -> io::Result<[OwnedFd; 2]> {
        let pipe = || io::pipe().map(|(from, to)| (OwnedFd::from(from), OwnedFd::from(to)));
        let (stdout, stderr) = (
            if terminal {
                platform::open_pty()?
            } else {
                pipe()?
            },
            pipe()?,
        );
        let (dismissed, dismiss) = io::pipe()?;
        let mut watched = Vec::new();
        let mut shared = lock(&self.shared);
        for (from, stream) in [(stdout.0, Stream::Stdout), (stderr.0, Stream::Stderr)] {
            rustix::io::ioctl_fionbio(&from, true)?;
            watched.push(from.try_clone()?);
            let path = shared.logs.as_ref().map(|logs| &logs[stream as usize]);
            let log = path
                .map(|path| File::options().create(true).append(true).open(path))
                .transpose()?;
            shared.sources.push(Source {
                from,
                stream,
                open: true,
                sieve: Redactor::default(),
                lines: LineSplitter::default(),
                log,
                logged: 0,
            });
        }
        let shared = self.shared.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            loop {
                let open: Vec<bool> = lock(&shared)
                    .sources
                    .iter()
                    .map(|source| source.open)
                    .collect();
                let sources = watched.iter().zip(open).filter(|(_, open)| *open);
                let mut sources: Vec<_> = sources
                    .map(|(from, _)| PollFd::new(from, PollFlags::IN))
                    .collect();
                sources.insert(0, PollFd::new(&dismissed, PollFlags::IN));
                if rustix::io::retry_on_intr(|| poll(&mut sources, None)).is_err()
                    || !sources[0].revents().is_empty()
                {
                    return;
                }
                lock(&shared).read(1);
            }
        })?;
        *lock(&self.reader) = Some((thread, dismiss));
        Ok([stdout.1, stderr.1])
    }

    /// Reads what has been printed so far.
    pub fn read_pending(&self) {
        // More than a pipe holds, yet an end to it if the other side never stops writing.
        lock(&self.shared).read(32);
    }

    /// Reads what is left, without waiting for a stranger who still holds the pipe.
    pub(super) fn finish(&self) {
        if let Some((thread, dismiss)) = lock(&self.reader).take() {
            drop(dismiss);
            let _ = thread.join();
        }
        self.read_pending();
        let shared = &mut *lock(&self.shared);
        for mut source in shared.sources.drain(..) {
            let rest = source.sieve.finish();
            source.lines.feed(&rest, |text| {
                shared.audience.hear(text, Moment::now(), source.stream)
            });
            shared.notes.extend(source.store(&rest));
            source
                .lines
                .flush(|text| shared.audience.hear(text, Moment::now(), source.stream));
        }
    }

    /// `problem`, followed by the last lines printed.
    pub fn with_last_lines(&self, problem: &str) -> String {
        self.read_pending();
        let shared = lock(&self.shared);
        let mut tail = Vec::from(shared.audience.tail.clone());
        tail.extend(
            shared
                .sources
                .iter()
                .filter_map(|source| source.lines.unfinished(TAIL_BYTES)),
        );
        if tail.is_empty() {
            problem.into()
        } else {
            format!("{problem}; last output:\n{}", tail.join("\n"))
        }
    }

    /// What went amiss with the log files.
    pub fn notes(&self) -> Vec<String> {
        lock(&self.shared).notes.clone()
    }
}

impl Shared {
    fn read(&mut self, most_reads: usize) {
        let mut buffer = [const { std::mem::MaybeUninit::uninit() }; 1 << 16];
        for source in &mut self.sources {
            for _ in 0..most_reads {
                let at = Moment::now();
                match rustix::io::read(&source.from, &mut buffer) {
                    Ok((bytes, _)) if !bytes.is_empty() => {
                        let bytes = &source.sieve.redact_chunk(bytes);
                        source
                            .lines
                            .feed(bytes, |text| self.audience.hear(text, at, source.stream));
                        self.notes.extend(source.store(bytes));
                    }
                    Err(Errno::AGAIN) => break,
                    Err(Errno::INTR) => {}
                    // A terminal reports its end as an error.
                    Ok(_) | Err(_) => {
                        source.open = false;
                        break;
                    }
                }
            }
        }
    }
}

impl Source {
    /// Returns a note when the log ends here.
    fn store(&mut self, bytes: &[u8]) -> Option<String> {
        let log = self.log.as_mut()?;
        self.logged += bytes.len() as u64;
        let name = if self.stream == Stream::Stdout {
            "stdout"
        } else {
            "stderr"
        };
        let note = if self.logged > LOG_LIMIT {
            let note = format!("the {name} log was cut off at {} MiB", LOG_LIMIT >> 20);
            let _ = writeln!(log, "\n[runner: {note}]");
            note
        } else {
            format!(
                "the {name} log is incomplete: {}",
                log.write_all(bytes).err()?
            )
        };
        self.log = None;
        Some(note)
    }
}
