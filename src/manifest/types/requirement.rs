//! The `requires` section: the programs, files and operating systems that a scenario needs.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::{Condition, PathTemplate, Template};

/// Programs, files and operating systems that the scenario needs. They are checked before anything
/// is run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Requirement {
    /// Programs that must be installed, each as a name on PATH or as a path.
    #[serde(default)]
    pub programs: Vec<Template>,
    /// Files or folders that must exist.
    #[serde(default)]
    pub files: Vec<PathTemplate>,
    /// The operating systems on which the scenario works.
    pub platforms: Option<Vec<Platform>>,
    /// Advice on how to install what is missing. It is shown when the requirement is not met.
    pub hint: Option<String>,
    /// The requirement applies only to the cases in which this condition is true. If it is not met,
    /// those cases are recorded as skipped, and the other cases still run.
    pub when: Option<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Platform {
    Linux,
    Macos,
}

impl Platform {
    /// The name that manifests use, which is also the value of `std::env::consts::OS`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Macos => "macos",
        }
    }
}
