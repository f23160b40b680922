//! Finds the files that a scenario names by relative paths. They have to be copied along with it
//! when it runs on another machine.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::json;

use super::top_level_keys::{PathTransfer, Section};
use super::typed_strings::{StringKind, TypedString, find_typed_strings};
use super::validated_manifest::Manifest;
use crate::template::resolve_path;

/// Under these keys, a plain template may name a file, as the script in `["sh", "load.sh"]` does.
const KEYS_THAT_MAY_NAME_FILES: [&str; 3] = ["command", "programs", "env"];

/// The local paths that a scenario needs.
#[derive(Default)]
pub struct ReferencedFiles {
    /// Files, and folders with everything in them.
    pub with_contents: BTreeSet<PathBuf>,
    /// Working directories, which only have to exist.
    pub working_directories: BTreeSet<PathBuf>,
}

impl Manifest {
    /// The existing files and folders that any arm names by a relative path, in any case.
    pub fn referenced_files(&self) -> ReferencedFiles {
        let mut strings = find_typed_strings(&self.layers.root);
        strings.retain(|string| {
            string.kind.is_rendered_per_run() && path_transfer(string) != PathTransfer::Nothing
        });
        let mut files = ReferencedFiles::default();
        for arm_case in &self.arm_cases {
            // With `scenario.dir` as ".", the paths that are built from it come out relative.
            let scenario = json!({"name": self.scenario.name, "dir": "."});
            let scope = self.dry_run_scope(arm_case).with("scenario", scenario);
            for string in &strings {
                let words = scope.render_arguments(&string.text).unwrap_or_default();
                for path in possible_relative_paths(&words) {
                    files.add_if_needed(resolve_path(self.dir(), path), string);
                }
            }
        }
        files.working_directories.insert(self.dir().into());
        files
    }
}

impl ReferencedFiles {
    /// Adds `path`, which `string` rendered to, if it exists and is needed on the other machine.
    fn add_if_needed(&mut self, path: PathBuf, string: &TypedString) {
        let keys = string.at.keys();
        if keys.contains(&"cwd") && path.is_dir() {
            self.working_directories.insert(path);
            return;
        }
        let is_typed_as_path = string.kind == StringKind::Path;
        let may_name_file = is_typed_as_path
            || keys
                .iter()
                .any(|key| KEYS_THAT_MAY_NAME_FILES.contains(key));
        let may_name_folder =
            is_typed_as_path && path_transfer(string) == PathTransfer::FilesAndFolders;
        if (may_name_file && path.is_file()) || (may_name_folder && path.is_dir()) {
            self.with_contents.insert(path);
        }
    }
}

fn path_transfer(string: &TypedString) -> PathTransfer {
    Section::containing(&string.at).map_or(PathTransfer::Nothing, Section::path_transfer)
}

/// The parts of `words` that could be relative paths: each whole word, and the value in a word such
/// as `--config=app.json`.
fn possible_relative_paths(words: &[String]) -> Vec<&str> {
    let mut paths = Vec::new();
    for word in words {
        paths.push(word.as_str());
        if let Some((_, value)) = word.split_once('=') {
            paths.push(value);
        }
    }
    paths.retain(|path| !path.is_empty() && !path.starts_with('/'));
    paths
}
