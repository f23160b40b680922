//! Teardown restores production, so it is written down before anything is disturbed and is done even
//! if the runner is killed.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::script::Script;
use super::services::Exports;
use crate::manifest::Scenario;
use crate::platform::Moment;
use crate::process::wait;
use crate::results::ResultsFolder;
use crate::step::{LogCursor, LogStreams, Step, StepContext, StepMode};
use crate::template::{Scope, secret};

pub const PENDING_TEARDOWN_FILE: &str = "teardown-owed.json";

/// What the steps in the stored scenario need in order to run. The caller's environment is not stored.
#[derive(Serialize, Deserialize)]
pub struct Owed {
    pub scope: Scope,
    pub exports: Exports,
    pub log: PathBuf,
}

impl Owed {
    pub fn write_down(&self, folder: &ResultsFolder) -> Result<()> {
        folder.write(PENDING_TEARDOWN_FILE, &serde_json::to_string(self)?)
    }

    /// Attempts every step. It stays owed unless all succeed.
    pub fn pay(
        self,
        steps: &[Step],
        folder: &ResultsFolder,
        script: &Script,
    ) -> Result<(), String> {
        let stage = StepContext {
            scope: self.scope,
            env: self.exports.over(std::env::vars_os().collect()),
            target: None,
            log_streams: Arc::new(LogStreams::default()),
            log_path: self.log,
            is_cancelled: Arc::new(wait::interrupted_twice),
            detach: true,
            background_trees: Arc::default(),
            counts: Arc::default(),
        };
        let mut cursor = LogCursor::starting_at(Moment::now());
        // A step that cannot listen says so when its turn comes.
        steps
            .iter()
            .for_each(|step| _ = step.kind().subscribe(&stage.log_streams, &stage.scope));
        let outcomes = steps
            .iter()
            .map(|step| script.step(step, None, &stage, &mut cursor, StepMode::Once));
        let failures: Vec<String> = outcomes
            .filter_map(Result::err)
            .map(|why| why.unwrap_or("cut short".into()))
            .collect();
        if !failures.is_empty() {
            return Err(format!("teardown failed: {}", failures.join("; ")));
        }
        let _ = fs::remove_file(folder.path().join(PENDING_TEARDOWN_FILE));
        Ok(())
    }
}

/// Runs the teardown that a results folder says is owed, if any is.
pub fn settle(folder: &ResultsFolder) -> Result<()> {
    let Ok(owed) = fs::read_to_string(folder.path().join(PENDING_TEARDOWN_FILE)) else {
        return Ok(());
    };
    let scenario = Scenario::from_resolved(&folder.read_scenario()?)?;
    scenario
        .secrets
        .iter()
        .for_each(|name| secret::register(name));
    let owed: Owed = serde_json::from_str(&secret::unredact(&owed))
        .with_context(|| format!("{PENDING_TEARDOWN_FILE} is damaged"))?;
    owed.pay(&scenario.teardown, folder, &Script::default())
        .map_err(|why| anyhow!(why))
}
