//! Runs the scenario's `teardown` steps, which restore production.
//!
//! Before a run disturbs anything, it saves a [`PendingTeardown`] in the results folder. That file
//! is removed only when every step has succeeded. If the runner is killed, the watchdog finds the
//! file and runs the steps; failing that, the next `apply` that resumes the folder does.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::environment::ServiceExports;
use super::step_runner::{StepAbort, StepRunner};
use crate::manifest::Scenario;
use crate::platform::Moment;
use crate::process::wait;
use crate::results::ResultsFolder;
use crate::step::{LogCursor, Step, StepContext, StepMode};
use crate::template::{Scope, secret};

/// The file in a results folder that holds a [`PendingTeardown`].
pub const PENDING_TEARDOWN_FILE: &str = "teardown-owed.json";

/// Some teardown steps did not succeed, so production may not have been restored.
#[derive(Clone, Debug, thiserror::Error)]
#[error("teardown failed: {}", list_failures(.failures))]
pub struct TeardownError {
    failures: Vec<StepAbort>,
}

fn list_failures(failures: &[StepAbort]) -> String {
    let descriptions: Vec<String> = failures.iter().map(ToString::to_string).collect();
    descriptions.join("; ")
}

/// What the teardown steps of the stored scenario need in order to run, also in another process.
/// The user's environment is not stored: the steps get that of the process that runs them.
#[derive(Serialize, Deserialize)]
pub struct PendingTeardown {
    pub scope: Scope,
    pub exports: ServiceExports,
    /// Where the output of commands is appended.
    #[serde(rename = "log")]
    pub log_path: PathBuf,
}

impl PendingTeardown {
    pub fn save(&self, folder: &ResultsFolder) -> Result<()> {
        folder.write(PENDING_TEARDOWN_FILE, &serde_json::to_string(self)?)
    }

    /// Attempts every step, even after one has failed. The teardown stays pending in `folder`
    /// unless all succeed.
    pub fn run(
        self,
        steps: &[Step],
        folder: &ResultsFolder,
        step_runner: &StepRunner,
    ) -> Result<(), TeardownError> {
        let context = self.into_step_context();
        let mut cursor = LogCursor::starting_at(Moment::now());
        for step in steps {
            // A step that cannot subscribe reports that when it runs.
            let _ = step
                .kind()
                .start_listening(&context.log_streams, &context.scope);
        }
        let mut failures = Vec::new();
        for step in steps {
            if let Err(failure) = step_runner.run(step, None, &context, &mut cursor, StepMode::Once)
            {
                failures.push(failure);
            }
        }
        if !failures.is_empty() {
            return Err(TeardownError { failures });
        }
        let _ = fs::remove_file(folder.path().join(PENDING_TEARDOWN_FILE));
        Ok(())
    }

    fn into_step_context(self) -> StepContext {
        StepContext {
            scope: self.scope,
            env: self.exports.added_to(std::env::vars_os().collect()),
            target: None,
            log_streams: Arc::default(),
            log_path: self.log_path,
            // The first Ctrl-C ends the run, and it takes a second one to cut the teardown short.
            is_cancelled: Arc::new(wait::interrupted_twice),
            // A production server that a step starts has to outlive the runner.
            detach: true,
            background_trees: Arc::default(),
            counters: Arc::default(),
            connections: None,
        }
    }
}

/// Runs the teardown that is pending in `folder`, if there is one. The steps come from the
/// scenario that is stored there.
pub fn run_pending(folder: &ResultsFolder) -> Result<()> {
    let Ok(redacted_json) = fs::read_to_string(folder.path().join(PENDING_TEARDOWN_FILE)) else {
        return Ok(());
    };
    let scenario = Scenario::from_resolved(&folder.read_scenario()?)?;
    // Secrets were redacted when the file was written, and are put back from our environment.
    for variable in &scenario.secrets {
        secret::register(variable);
    }
    let pending: PendingTeardown = serde_json::from_str(&secret::unredact(&redacted_json))
        .with_context(|| format!("{PENDING_TEARDOWN_FILE} is damaged"))?;
    pending.run(&scenario.teardown, folder, &StepRunner::default())?;
    Ok(())
}
