//! The `artifacts` and `inputs` sections: the builds that are compared, and the files they work on.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::notes::Notes;
use crate::template::PathTemplate;

const SHA256_PATTERN: &str = "^[0-9a-fA-F]{64}$";

// One arm of the comparison: a build, some variables, or both.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Artifact {
    /// A file, a folder or a program on PATH, as `artifact.path` in templates. It is the baseline's unless given.
    pub path: Option<PathTemplate>,
    /// Refuse to run unless the artifact has this hash.
    #[schemars(regex(pattern = SHA256_PATTERN))]
    pub sha256: Option<String>,
    /// Replaces these variables for this arm.
    #[serde(default)]
    pub vars: IndexMap<String, Value>,
    /// Free text, copied into the report.
    #[serde(default)]
    pub notes: Notes,
}

// A model or a sample that the scenario reads.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Input {
    /// A file or a folder.
    pub path: PathTemplate,
    /// Refuse to run unless the input has this hash.
    #[schemars(regex(pattern = SHA256_PATTERN))]
    pub sha256: Option<String>,
}
