//! The outputs of a run that steps and collectors can listen to: the app's, each service's, and
//! log files. The starts of named steps are announced here too.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

use super::log_matches::PatternWatch;
use super::log_source::LogSource;
use crate::platform::Moment;
use crate::process::wait::lock;
use crate::process::{CapturedOutput, FileFollower, LastLines, OutputLine, Stream};
use crate::template::{Pattern, Scope, TemplateError};

/// Why an output cannot be listened to.
#[derive(Debug, thiserror::Error)]
pub enum LogStreamError {
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error("cannot read {}: {error}", .path.display())]
    UnreadableFile { path: PathBuf, error: io::Error },
    /// The app or the service is not part of this context, as during teardown.
    #[error("the output of that app or service is no longer available")]
    NotRegistered,
}

/// Identifies an output. It is a [`LogSource`] with its path rendered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum OutputId {
    App,
    Service(String),
    File(PathBuf),
}

struct RegisteredOutput {
    lines: CapturedOutput,
    /// For a log file, the follower that reads it and publishes to `lines`.
    follower: Option<FileFollower>,
}

/// Steps that agree in all of these share one [`PatternWatch`].
#[derive(PartialEq, Eq, Hash)]
struct WatchKey {
    output_index: usize,
    stream: Option<Stream>,
    pattern: String,
}

struct StepStartListener {
    step_name: String,
    callback: Box<dyn FnMut(Moment) + Send>,
}

/// The registry of a run's outputs, and of those who listen to them.
#[derive(Default)]
pub struct LogStreams {
    outputs: Mutex<IndexMap<OutputId, RegisteredOutput>>,
    watches: Mutex<HashMap<WatchKey, Arc<PatternWatch>>>,
    step_start_listeners: Mutex<Vec<StepStartListener>>,
}

impl LogStreams {
    /// Registers the output of `service`, or of the app if that is `None`.
    pub fn register_output(&self, service: Option<&str>, output: CapturedOutput) {
        let id = match service {
            Some(name) => OutputId::Service(name.into()),
            None => OutputId::App,
        };
        let output = RegisteredOutput {
            lines: output,
            follower: None,
        };
        lock(&self.outputs).insert(id, output);
    }

    /// Returns the output that `source` names, with its index in the registry. The first request
    /// for a log file starts following that file.
    fn open(
        &self,
        source: &LogSource,
        scope: &Scope,
    ) -> Result<(usize, CapturedOutput), LogStreamError> {
        let mut outputs = lock(&self.outputs);
        let id = match (&source.file, &source.service) {
            (Some(file), _) => OutputId::File(file.render(scope)?),
            (None, Some(service)) => OutputId::Service(service.clone()),
            (None, None) => OutputId::App,
        };
        if let OutputId::File(path) = &id
            && !outputs.contains_key(&id)
        {
            outputs.insert(id.clone(), follow_file(path.clone())?);
        }
        let (index, _, output) = outputs.get_full(&id).ok_or(LogStreamError::NotRegistered)?;
        Ok((index, output.lines.clone()))
    }

    /// Calls `listener` with each line that `source` produces from now on.
    pub fn subscribe(
        &self,
        source: &LogSource,
        scope: &Scope,
        mut listener: impl FnMut(&OutputLine) + Send + 'static,
    ) -> Result<(), LogStreamError> {
        let wanted_stream = source.stream;
        let (_, output) = self.open(source, scope)?;
        output.subscribe(move |line| {
            if wanted_stream.is_none_or(|stream| stream == line.stream) {
                listener(line);
            }
        });
        Ok(())
    }

    /// Returns the watch for `pattern` in `source`. It holds the lines that have matched since the
    /// first call with the same arguments.
    pub(super) fn watch(
        &self,
        source: &LogSource,
        pattern: &Pattern,
        scope: &Scope,
    ) -> Result<Arc<PatternWatch>, LogStreamError> {
        let (output_index, _) = self.open(source, scope)?;
        let key = WatchKey {
            output_index,
            stream: source.stream,
            pattern: pattern.as_str().to_owned(),
        };
        let mut watches = lock(&self.watches);
        if let Some(watch) = watches.get(&key) {
            return Ok(watch.clone());
        }
        let watch = Arc::new(PatternWatch::new(pattern.clone(), output_index));
        watches.insert(key, watch.clone());
        let recorder = watch.clone();
        self.subscribe(source, scope, move |line| recorder.record_if_matching(line))?;
        Ok(watch)
    }

    /// The last lines of `source`, or none if it cannot be read.
    pub(super) fn last_lines(&self, source: &LogSource, scope: &Scope) -> LastLines {
        match self.open(source, scope) {
            Ok((_, output)) => output.last_lines(),
            Err(_) => LastLines::default(),
        }
    }

    /// Calls `listener` with the time whenever the step called `name` starts.
    pub fn on_step_start(&self, name: &str, listener: impl FnMut(Moment) + Send + 'static) {
        lock(&self.step_start_listeners).push(StepStartListener {
            step_name: name.into(),
            callback: Box::new(listener),
        });
    }

    pub(super) fn notify_step_start(&self, name: &str, at: Moment) {
        for listener in lock(&self.step_start_listeners).iter_mut() {
            if listener.step_name == name {
                (listener.callback)(at);
            }
        }
    }

    /// Delivers to the listeners all complete lines that have been written so far.
    pub fn read_pending(&self) {
        for output in lock(&self.outputs).values() {
            match &output.follower {
                Some(follower) => follower.read_pending(),
                None => output.lines.read_pending(),
            }
        }
    }

    /// Like [`read_pending`](Self::read_pending), but also delivers a log file's last line if it
    /// has no newline.
    pub fn finish(&self) {
        self.read_pending();
        for output in lock(&self.outputs).values() {
            if let Some(follower) = &output.follower {
                follower.finish();
            }
        }
    }
}

fn follow_file(path: PathBuf) -> Result<RegisteredOutput, LogStreamError> {
    match FileFollower::start(path.clone()) {
        Ok(follower) => Ok(RegisteredOutput {
            lines: follower.output(),
            follower: Some(follower),
        }),
        Err(error) => Err(LogStreamError::UnreadableFile { path, error }),
    }
}
