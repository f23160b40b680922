//! What steps act on, and the state of one attempt: its deadline, its waits, its findings.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;

use super::{LogStreams, StepFailure, StepResult};
use crate::platform::Moment;
use crate::platform::desktop::Desktop;
use crate::process::wait::{self, lock};
use crate::process::{ProcessTree, Target};
use crate::results::Reading;
use crate::template::Scope;
use crate::units::Span;

/// How often something that gives no notice is looked at again.
const POLL: Duration = Duration::from_millis(20);

pub type Environment = BTreeMap<OsString, OsString>;

/// One run, as its steps see it.
#[derive(Clone)]
pub struct StepContext {
    pub scope: Scope,
    /// The caller's environment, and what services export.
    pub env: Environment,
    /// What is measured. There is none before the launch, in teardown, and in a scenario without an app.
    pub target: Option<Arc<dyn Target>>,
    pub log_streams: Arc<LogStreams>,
    /// Where the output of commands is appended.
    pub log_path: PathBuf,
    /// Whether the run is ending, which ends every wait.
    pub is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
    /// What commands start is to outlive them, and us.
    pub detach: bool,
    /// The trees of commands that left something running. They end with the run.
    pub background_trees: Arc<Mutex<Vec<ProcessTree>>>,
    pub counts: Arc<Mutex<HashMap<u64, u64>>>,
}

impl StepContext {
    /// How often this run has asked with `key` before.
    pub(super) fn count(&self, key: impl Hash) -> u64 {
        let mut counts = lock(&self.counts);
        let key = counts.hasher().hash_one(key);
        let count = counts.entry(key).or_default();
        std::mem::replace(count, *count + 1)
    }

    pub fn desktop(&self) -> Result<Desktop, String> {
        let variable = |name: &str| {
            self.env
                .get(OsStr::new(name))
                .filter(|value| !value.is_empty())
        };
        Desktop::connect(|name| variable(name).map(|value| value.to_string_lossy().into_owned()))
            .map_err(unknown)
    }
}

/// Words an error from the desktop.
pub fn unknown(error: anyhow::Error) -> String {
    format!("it cannot be known: {error:#}")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepMode {
    /// As one of a list: act once, and wait for a state.
    Once,
    /// As `ready`: try until it succeeds.
    UntilSuccess,
    /// As a guard or check: it must hold now, and since this moment.
    HoldsSince(Moment),
}

/// Where one list of steps has got to in the output.
#[derive(Default)]
pub struct LogCursor {
    /// The start of the step before.
    pub since: Moment,
    /// The lines that have been matched, by feed and number.
    pub(super) consumed: HashSet<(usize, u64)>,
}

impl LogCursor {
    pub fn starting_at(since: Moment) -> Self {
        Self {
            since,
            ..Self::default()
        }
    }
}

pub struct Attempt<'a> {
    pub stage: &'a StepContext,
    pub cursor: &'a mut LogCursor,
    pub manner: StepMode,
    pub started: Moment,
    limit: Option<Span>,
    /// When the work itself began and ended, where a kind knows better than the clock around it.
    pub began: Option<Moment>,
    pub ended: Option<Moment>,
    pub captures: IndexMap<String, String>,
    pub values: Vec<(String, Reading)>,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        stage: &'a StepContext,
        cursor: &'a mut LogCursor,
        manner: StepMode,
        limit: Option<Span>,
    ) -> Self {
        let (began, ended, captures, values) = Default::default();
        Self {
            stage,
            cursor,
            manner,
            started: Moment::now(),
            limit,
            began,
            ended,
            captures,
            values,
        }
    }

    pub fn scope(&self) -> &'a Scope {
        &self.stage.scope
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.limit.map(|limit| self.started + limit.0)
    }

    pub fn timed_out(&self, detail: &str) -> StepFailure {
        let separator = if detail.is_empty() { "" } else { ": " };
        StepFailure::TimedOut(format!(
            "timed out after {}{separator}{detail}",
            self.limit.unwrap_or_default()
        ))
    }

    /// Waits for `found`, whose sources call `wait::notify`, but no longer than `until`.
    fn wait_until<T>(
        &self,
        until: Option<Moment>,
        mut found: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>, StepFailure> {
        let halted = || (self.stage.is_cancelled)().then_some(Err(StepFailure::Cancelled));
        wait::until(until, || found().map(Ok).or_else(halted)).transpose()
    }

    pub fn wait<T>(&self, found: impl FnMut() -> Option<T>) -> Result<T, StepFailure> {
        self.wait_until(self.deadline(), found)?
            .ok_or_else(|| self.timed_out(""))
    }

    pub fn pause(&self, span: Duration) -> Result<(), StepFailure> {
        let end = Moment::now() + span;
        match self.deadline() {
            Some(deadline) if deadline < end => self.wait(|| None),
            _ => self.wait_until(Some(end), || None::<()>).map(drop),
        }
    }

    /// Does blocking work on a thread that is left behind if the run ends or the time is up.
    pub fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, StepFailure> {
        let result = Arc::new(Mutex::new(None));
        let slot = result.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            let value = work();
            *lock(&slot) = Some(value);
            wait::notify();
        });
        thread.map_err(|error| format!("cannot start a thread: {error}"))?;
        self.wait(|| lock(&result).take())
    }

    /// Waits for a state, of which `amiss` says what is still wrong. A guard or check gets one look.
    pub fn settle(
        &mut self,
        mut amiss: impl FnMut() -> Result<Option<String>, String>,
    ) -> Result<(), StepFailure> {
        loop {
            match amiss()? {
                None => return Ok(()),
                Some(wrong) if matches!(self.manner, StepMode::HoldsSince(_)) => {
                    return Err(wrong.into());
                }
                Some(wrong) => self.pause_before_retry(&wrong)?,
            }
        }
    }

    pub(super) fn keep_trying(
        &mut self,
        mut once: impl FnMut(&mut Self) -> Result<(), StepFailure>,
    ) -> Result<(), StepFailure> {
        let mut last = None;
        loop {
            let result = once(self);
            // The time of all the tries counts.
            self.began = None;
            match (result, &last) {
                (Err(StepFailure::Failed(why)), _) => self.pause_before_retry(last.insert(why))?,
                (Err(StepFailure::TimedOut(_)), Some(why)) => return Err(self.timed_out(why)),
                (result, _) => return result,
            }
            self.ended = None;
        }
    }

    fn pause_before_retry(&self, why: &str) -> Result<(), StepFailure> {
        self.pause(POLL).map_err(|failure| {
            if failure == StepFailure::Cancelled {
                failure
            } else {
                self.timed_out(why)
            }
        })
    }

    pub(super) fn conclude(self, result: Result<(), StepFailure>) -> StepResult {
        let ended = self
            .ended
            .filter(|_| !matches!(result, Err(StepFailure::TimedOut(_))))
            .unwrap_or_else(Moment::now);
        // A match can be older than its step, and the next step must see what came right after it.
        self.cursor.since = self.started.min(ended);
        let took = ended - self.began.unwrap_or(self.started);
        StepResult {
            started: self.started,
            duration: took,
            result,
            captures: self.captures,
            values: self.values,
        }
    }
}
