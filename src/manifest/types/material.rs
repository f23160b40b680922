//! What a scenario brings along or needs: artifacts, inputs, files for the home, requirements.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::template::{Condition, PathTemplate, Template, scalar_text};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Artifact {
    /// A file, a folder or a program on PATH, as `artifact.path` in templates. It is the baseline's unless given.
    pub path: Option<PathTemplate>,
    /// Refuse to run unless the artifact has this hash.
    #[schemars(regex(pattern = SHA256))]
    pub sha256: Option<String>,
    /// Replaces these variables for this arm.
    #[serde(default)]
    pub vars: IndexMap<String, Value>,
    /// Free text, copied into the report.
    #[serde(default)]
    pub notes: Notes,
}

const SHA256: &str = "^[0-9a-fA-F]{64}$";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Input {
    /// A file or a folder.
    pub path: PathTemplate,
    /// Refuse to run unless the input has this hash.
    #[schemars(regex(pattern = SHA256))]
    pub sha256: Option<String>,
}

/// A text, or a table of texts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend(
    "type" = ["string", "object"],
    "additionalProperties" = {"type": ["string", "number", "boolean"]}
))]
pub struct Notes(Value);

impl Notes {
    /// Each note with its key, which is empty for a lone text.
    pub fn entries(&self) -> Vec<(String, String)> {
        match &self.0 {
            Value::Null => Vec::new(),
            Value::Object(notes) => notes
                .iter()
                .map(|(key, note)| (key.clone(), scalar_text(note)))
                .collect(),
            text => vec![(String::new(), scalar_text(text))],
        }
    }
}

/// Give one of `content`, `copy` and `link`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct HomeFile {
    /// The text to write.
    pub content: Option<Template>,
    /// A file or folder to copy.
    pub copy: Option<PathTemplate>,
    /// A file or folder to make a symbolic link to. The app can change the original through it.
    pub link: Option<PathTemplate>,
    /// Let the file be run.
    #[serde(default)]
    pub executable: bool,
}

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
    pub fn name(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Macos => "macos",
        }
    }
}
