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
use crate::results::Folder;
use crate::step::{App, Cursor, Feeds, Manner, Stage, Step};
use crate::template::{Scope, secret};

pub const OWED: &str = "teardown-owed.json";

/// What the steps in the stored scenario need in order to run. The caller's environment is not stored.
#[derive(Serialize, Deserialize)]
pub struct Owed {
    pub scope: Scope,
    pub exports: Exports,
    pub log: PathBuf,
}

impl Owed {
    pub fn write_down(&self, folder: &Folder) -> Result<()> {
        folder.write(OWED, &serde_json::to_string(self)?)
    }

    /// Attempts every step. It stays owed unless all succeed.
    pub fn pay(self, steps: &[Step], folder: &Folder, script: &Script) -> Result<(), String> {
        let stage = Stage {
            scope: self.scope,
            env: self.exports.over(std::env::vars_os().collect()),
            app: App::None,
            feeds: Arc::new(Feeds::default()),
            log: self.log,
            halted: Arc::new(wait::impatient),
            detach: true,
            leftovers: Arc::default(),
            counts: Arc::default(),
        };
        let mut cursor = Cursor::at(Moment::now());
        // A step that cannot listen says so when its turn comes.
        steps
            .iter()
            .for_each(|step| _ = step.kind().listen(&stage.feeds, &stage.scope));
        let outcomes = steps
            .iter()
            .map(|step| script.step(step, None, &stage, &mut cursor, Manner::InTurn));
        let failures: Vec<String> = outcomes
            .filter_map(Result::err)
            .map(|why| why.unwrap_or("cut short".into()))
            .collect();
        if !failures.is_empty() {
            return Err(format!("teardown failed: {}", failures.join("; ")));
        }
        let _ = fs::remove_file(folder.path().join(OWED));
        Ok(())
    }
}

/// Runs the teardown that a results folder says is owed, if any is.
pub fn settle(folder: &Folder) -> Result<()> {
    let Ok(owed) = fs::read_to_string(folder.path().join(OWED)) else {
        return Ok(());
    };
    let scenario = Scenario::from_resolved(&folder.scenario()?)?;
    scenario
        .secrets
        .iter()
        .for_each(|name| secret::register(name));
    let owed: Owed = serde_json::from_str(&secret::reveal(&owed))
        .with_context(|| format!("{OWED} is damaged"))?;
    owed.pay(&scenario.teardown, folder, &Script::default())
        .map_err(|why| anyhow!(why))
}
