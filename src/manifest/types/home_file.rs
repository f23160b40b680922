//! The `files` section: what is put into each run's fresh home directory.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::{PathTemplate, Template};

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
