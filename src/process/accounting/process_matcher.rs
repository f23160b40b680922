//! Selects processes by name and command line, as a group in a manifest does.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::platform::ProcessIdentity;
use crate::template::Pattern;

/// Linux truncates a process's name (`comm`) to this many bytes.
pub const MAX_COMM_BYTES: usize = 15;

/// Selects processes by their name, their command line or both. With both, each must match.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ProcessMatcher {
    /// Matched against the process's name, as `ps` shows it.
    pub name: Option<Pattern>,
    /// Matched against the whole command line, with spaces between the arguments.
    pub cmdline: Option<Pattern>,
}

impl ProcessMatcher {
    /// Whether it has no pattern, and so matches every process.
    pub fn is_empty(&self) -> bool {
        self.name.is_none() && self.cmdline.is_none()
    }

    /// Whether the process matches. Returns `None` if the answer depends on a command line that is
    /// not known, because the process exited before it was sampled.
    pub fn matches(&self, identity: &ProcessIdentity) -> Option<bool> {
        if !self.matches_name(&identity.name) {
            return Some(false);
        }
        let Some(pattern) = &self.cmdline else {
            return Some(true);
        };
        let cmdline = identity.cmdline.as_ref()?;
        Some(pattern.is_match(cmdline))
    }

    /// The truncated name is tried too, because that is what `ps` shows and what people copy.
    fn matches_name(&self, name: &str) -> bool {
        let Some(pattern) = &self.name else {
            return true;
        };
        let truncated_name = name.get(..MAX_COMM_BYTES).unwrap_or(name);
        pattern.is_match(name) || pattern.is_match(truncated_name)
    }
}
