//! The `requires` section: the programs, files and operating systems that a scenario needs.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::{Condition, PathTemplate, Template};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Requirement {
    /// Programs that must be on PATH, or at the path given.
    #[serde(default)]
    pub programs: Vec<Template>,
    /// Files or folders that must exist.
    #[serde(default)]
    pub files: Vec<PathTemplate>,
    /// The systems on which the scenario works.
    pub platforms: Option<Vec<Platform>>,
    /// How to get what is missing.
    pub hint: Option<String>,
    /// Required only where this holds. Such cases are then recorded as skipped, and the others run.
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
