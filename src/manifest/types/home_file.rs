//! The `files` section: what is put into each run's fresh home directory.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::{PathTemplate, Template};

/// A file or folder to create in the run's fresh home directory. Set exactly one of `content`,
/// `copy` and `link`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct HomeFile {
    /// The text to write into the file.
    pub content: Option<Template>,
    /// A file or folder to copy.
    pub copy: Option<PathTemplate>,
    /// A file or folder to create a symbolic link to. The app can modify the original through the
    /// link.
    pub link: Option<PathTemplate>,
    /// Make the file executable. This cannot be combined with `link`.
    #[serde(default)]
    pub executable: bool,
}
