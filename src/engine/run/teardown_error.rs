//! The error of a teardown that did not succeed.

use super::step_runner::StepAbort;
use crate::template::secret;

/// Some teardown steps did not succeed, so production may not have been restored.
#[derive(Clone, Debug, thiserror::Error)]
#[error("teardown failed: {}", list_failures(.failures))]
pub struct TeardownError {
    pub(super) failures: Vec<StepAbort>,
    pub(super) instructions: String,
}

impl TeardownError {
    /// The error, followed by the commands with which to restore production by hand.
    pub fn with_instructions(&self) -> String {
        let failures = self.to_string();
        format!("{}\n{}", secret::redact(&failures), self.instructions)
    }
}

fn list_failures(failures: &[StepAbort]) -> String {
    let descriptions: Vec<String> = failures.iter().map(ToString::to_string).collect();
    descriptions.join("; ")
}
