//! A template that renders to a file path.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::TemplateError;
use super::scope::Scope;
use crate::units::named_schema;

/// A template for a path. A relative path starts at the folder of the scope.
#[derive(Clone, Debug, Deserialize)]
pub struct PathTemplate(String);

impl PathTemplate {
    pub fn source(&self) -> &str {
        &self.0
    }

    /// Renders the path, and leaves it relative if it is.
    pub fn render_unresolved(&self, scope: &Scope) -> Result<String, TemplateError> {
        scope.render(&self.0)
    }

    /// Renders the path, and resolves it against the folder of the scope.
    pub fn render(&self, scope: &Scope) -> Result<PathBuf, TemplateError> {
        Ok(resolve_path(scope.dir(), &self.render_unresolved(scope)?))
    }
}

named_schema!(PathTemplate, "Path", {
    "type": "string",
    "minLength": 1,
    "description": "A path, which may be a template. A relative path starts at the folder of the \
        manifest that contains it."
});

/// Joins `path` to `dir`, without `.` components or a leading `../`, and without reading the file
/// system. `dir` must not contain symbolic links, because `..` is taken to mean its parent.
pub fn resolve_path(dir: &Path, path: &str) -> PathBuf {
    if let Some(rest) = path.strip_prefix("../")
        && let Some(parent) = dir.parent()
    {
        return resolve_path(parent, rest.trim_start_matches('/'));
    }
    dir.join(path).components().collect()
}
