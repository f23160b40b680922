//! The parts of a run that its steps and collectors can use.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::desktop::DesktopConnection;
use super::environment::Environment;
use super::kept_connection::ConnectionPool;
use super::log_streams::LogStreams;
use super::phase_schedule::PhaseSchedule;
use super::turn_taking::TurnTaking;
use crate::process::wait::lock;
use crate::process::{ProcessTree, Target};
use crate::template::Scope;

/// One run, as its steps and collectors see it. Clones share everything that is behind an `Arc`.
#[derive(Clone)]
pub struct StepContext {
    /// The variables that templates can refer to.
    pub scope: Scope,
    /// The runner's own environment, plus the variables that services export.
    pub env: Environment,
    /// What is measured. It is `None` before the launch, during teardown, and in a scenario without
    /// an app.
    pub target: Option<Arc<dyn Target>>,
    pub log_streams: Arc<LogStreams>,
    /// The file to which the output of `exec` steps is appended.
    pub log_path: PathBuf,
    /// Tells whether the run is ending, in which case every wait stops.
    pub is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Whether processes started by `exec` steps must outlive both the step and the runner, as a
    /// production server that teardown restarts must.
    pub detach: bool,
    /// The process trees of commands that left something running. They are killed when the run
    /// ends.
    pub background_trees: Arc<Mutex<Vec<ProcessTree>>>,
    /// The counters behind [`next_count`](Self::next_count), by the hash of their key.
    pub counters: Arc<Mutex<HashMap<u64, u64>>>,
    /// Where steps leave their connections for later steps. Without it, each closes its own.
    pub connections: Option<Arc<ConnectionPool>>,
    pub desktop: Arc<DesktopConnection>,
    /// It is set for the steps that hold their arm's turn.
    pub turn: Option<Arc<dyn TurnTaking>>,
    /// It is set for a step that sends one continuous load for the whole of its phase.
    pub phase_schedule: Option<Arc<PhaseSchedule>>,
}

impl StepContext {
    /// A copy whose steps share their connections until it is dropped. An idle connection costs
    /// some servers wakeups and a thread, so it must not stay open into another phase.
    pub fn with_kept_connections(&self) -> Self {
        Self {
            connections: Some(Arc::default()),
            ..self.clone()
        }
    }

    /// A copy in which templates have `app.pid` and commands get `RUNNER_APP_PID`, if the app has
    /// started and its process is known.
    pub fn with_app_pid(&self) -> Self {
        let mut context = self.clone();
        if let Some(pid) = self.target.as_ref().and_then(|target| target.main_pid()) {
            context.scope = context.scope.with("app", json!({"pid": pid}));
            context
                .env
                .insert("RUNNER_APP_PID".into(), pid.to_string().into());
        }
        context
    }

    /// Returns 0 for the first call with `key` in this run, 1 for the second, and so on. Steps have
    /// no mutable state, so this is how they remember anything between repetitions.
    pub(super) fn next_count(&self, key: impl Hash) -> u64 {
        let mut counters = lock(&self.counters);
        let hash = counters.hasher().hash_one(key);
        let count = counters.entry(hash).or_default();
        let earlier_calls = *count;
        *count += 1;
        earlier_calls
    }
}
