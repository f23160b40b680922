//! A profiler's process, under a keeper so that it cannot outlive the run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::error::ProfilerError;
use crate::platform::{Moment, Signal};
use crate::process::{CapturedOutput, ProcessTree, Program, StandardStreams, wait};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const START_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How long a profiler may take to write its output.
const STOP_GRACE: Duration = Duration::from_secs(120);

/// What the system's profiler is to record.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ProfilingOptions {
    /// The CPU time between two samples.
    pub sample_period: Duration,
    /// Whether to record the stack each time that a thread goes to sleep.
    pub wakeups: bool,
}

pub struct Recorder {
    tree: ProcessTree,
    /// The file that the profiler writes.
    output_path: PathBuf,
}

impl Recorder {
    pub fn start(program: &Program, output_path: PathBuf) -> Result<Self, ProfilerError> {
        let tree = ProcessTree::start_keeper(CapturedOutput::default(), false, None)?;
        tree.launch(program)?;
        Ok(Self { tree, output_path })
    }

    /// Starts `command` with the runner's own environment, in the folder of its output.
    pub fn start_command(
        command: Vec<String>,
        output_path: PathBuf,
    ) -> Result<Self, ProfilerError> {
        let program = Program {
            command,
            env: std::env::vars_os().collect(),
            cwd: output_path.parent().unwrap_or(&output_path).into(),
            pinning: None,
            streams: StandardStreams::default(),
        };
        Self::start(&program, output_path)
    }

    /// Waits until the profiler has created `marker`, to show that it is recording.
    pub fn wait_for_file(&self, marker: &Path) -> Result<(), ProfilerError> {
        let deadline = Moment::now() + START_TIMEOUT;
        while !marker.exists() {
            let has_ended = || self.tree.status().exit.is_some() || wait::interrupted();
            if wait::until_true(Some(Moment::now() + START_POLL_INTERVAL), has_ended)
                || Moment::now() > deadline
            {
                self.tree.kill();
                return Err(ProfilerError::NeverStarted(self.tree.output.last_lines()));
            }
        }
        Ok(())
    }

    /// Ends the recording, and returns the file that it was written to.
    pub fn stop(self) -> Result<PathBuf, ProfilerError> {
        self.tree.stop(Signal::INT, STOP_GRACE);
        if !self.output_path.exists() {
            return Err(ProfilerError::NoOutput(self.tree.output.last_lines()));
        }
        Ok(self.output_path)
    }
}
