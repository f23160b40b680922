//! The streams of lines in a run, which steps and collectors listen to: the app's, a service's, a file's.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Dependency;
use crate::platform::Moment;
use crate::process::wait::{self, lock};
use crate::process::{CapturedOutput, FileFollower, OutputLine, Stream};
use crate::template::{PathTemplate, Pattern, Scope};

/// For each pattern, this many of the latest matches wait for a step to consume them.
const KEPT_MATCHES: usize = 1024;
const KEPT_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct LogSource {
    /// Read this service's output instead of the app's.
    pub service: Option<String>,
    /// Read this file instead of the app's output. It may appear later, rotate or be truncated.
    pub file: Option<PathTemplate>,
    /// Read only this stream. Both are read unless it is given.
    pub stream: Option<Stream>,
}

impl LogSource {
    pub fn validate(&self) -> Option<(&'static str, String)> {
        let other = if self.service.is_some() {
            "service"
        } else {
            self.stream.map(|_| "stream")?
        };
        self.file
            .as_ref()
            .map(|_| ("file", format!("`file` and `{other}` do not go together")))
    }

    pub fn dependency(&self) -> Dependency<'_> {
        match (&self.service, &self.file) {
            (Some(service), _) => Dependency::Service(service),
            (None, Some(_)) => Dependency::Nothing,
            (None, None) => Dependency::Output,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    App,
    Service(String),
    File(PathBuf),
}

#[derive(Clone)]
pub(super) struct Match {
    pub at: Moment,
    /// The feed, and the line's number in it.
    pub line: (usize, u64),
    pub text: String,
    pub captures: IndexMap<String, String>,
}

type Matches = Arc<Mutex<VecDeque<Match>>>;
/// A feed, the stream of it, and a pattern.
type Sought = (usize, Option<Stream>, String);
type Mark = (String, Box<dyn FnMut(Moment) + Send>);

#[derive(Default)]
pub struct LogStreams {
    outputs: Mutex<IndexMap<Key, (CapturedOutput, Option<FileFollower>)>>,
    watches: Mutex<HashMap<Sought, Matches>>,
    marks: Mutex<Vec<Mark>>,
}

impl LogStreams {
    /// Registers the output of `service`, or of the app.
    pub fn add(&self, service: Option<&str>, output: CapturedOutput) {
        lock(&self.outputs).insert(
            service.map_or(Key::App, |name| Key::Service(name.into())),
            (output, None),
        );
    }

    fn find(&self, origin: &LogSource, scope: &Scope) -> Result<(usize, CapturedOutput), String> {
        let mut outputs = lock(&self.outputs);
        let key = match (&origin.file, &origin.service) {
            (Some(file), _) => Key::File(file.render(scope)?),
            (None, Some(service)) => Key::Service(service.clone()),
            (None, None) => Key::App,
        };
        if let Key::File(path) = &key
            && !outputs.contains_key(&key)
        {
            let follower = FileFollower::start(path.clone())
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            outputs.insert(key.clone(), (follower.output(), Some(follower)));
        }
        let (index, _, (output, _)) = outputs
            .get_full(&key)
            .ok_or("that output is no longer there to read")?;
        Ok((index, output.clone()))
    }

    pub fn subscribe(
        &self,
        origin: &LogSource,
        scope: &Scope,
        mut listener: impl FnMut(&OutputLine) + Send + 'static,
    ) -> Result<(), String> {
        let stream = origin.stream;
        self.find(origin, scope)?.1.subscribe(move |line| {
            if stream.is_none_or(|stream| stream == line.stream) {
                listener(line);
            }
        });
        Ok(())
    }

    /// The lines that have matched `pattern` since the first call for it.
    pub(super) fn watch(
        &self,
        origin: &LogSource,
        pattern: &Pattern,
        scope: &Scope,
    ) -> Result<Matches, String> {
        let (feed, _) = self.find(origin, scope)?;
        let key = (feed, origin.stream, pattern.as_str().to_owned());
        let mut watches = lock(&self.watches);
        if let Some(matches) = watches.get(&key) {
            return Ok(matches.clone());
        }
        let (matches, pattern) = (watches.entry(key).or_default().clone(), pattern.clone());
        let list = matches.clone();
        self.subscribe(origin, scope, move |line| {
            let Some(found) = pattern
                .is_match(line.text)
                .then(|| pattern.captures(line.text))
                .flatten()
            else {
                return;
            };
            let kept = |text: &str| text[..text.floor_char_boundary(KEPT_BYTES)].to_owned();
            let group = |name: &str| Some((name.to_owned(), kept(found.name(name)?.as_str())));
            let captures = pattern
                .capture_names()
                .flatten()
                .filter_map(group)
                .collect();
            let mut list = lock(&list);
            if list.len() == KEPT_MATCHES {
                list.pop_front();
            }
            list.push_back(Match {
                at: line.at,
                line: (feed, line.number),
                text: kept(line.text),
                captures,
            });
            drop(list);
            wait::notify();
        })?;
        Ok(matches)
    }

    /// `problem`, followed by the last lines from `origin`.
    pub(super) fn explain(&self, origin: &LogSource, scope: &Scope, problem: &str) -> String {
        self.find(origin, scope).map_or_else(
            |_| problem.into(),
            |(_, output)| output.with_last_lines(problem),
        )
    }

    /// Calls `listener` whenever the step called `name` starts.
    pub fn on_step_start(&self, name: &str, listener: impl FnMut(Moment) + Send + 'static) {
        lock(&self.marks).push((name.into(), Box::new(listener)));
    }

    pub(super) fn mark(&self, step: &str, at: Moment) {
        lock(&self.marks)
            .iter_mut()
            .filter(|(name, _)| name == step)
            .for_each(|(_, listener)| listener(at));
    }

    /// Hands the listeners all that has been written so far.
    pub fn read_pending(&self) {
        for (output, follower) in lock(&self.outputs).values() {
            follower
                .as_ref()
                .map_or_else(|| output.read_pending(), FileFollower::read_pending);
        }
    }

    /// Also hands on last lines of files that have no ending.
    pub fn finish(&self) {
        self.read_pending();
        lock(&self.outputs)
            .values()
            .filter_map(|(_, follower)| follower.as_ref())
            .for_each(FileFollower::finish);
    }
}
