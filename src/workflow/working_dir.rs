//! The folder in which the user typed a command, as a scenario in another folder names it.

use std::path::{Path, PathBuf};

use crate::template::escape_literal;

/// `working_dir` relative to the folder of `scenario_path`, where a manifest's relative paths start.
/// It is empty if they are the same.
pub fn seen_from_scenario(working_dir: &Path, scenario_path: &Path) -> PathBuf {
    let parent = scenario_path.parent().unwrap_or(Path::new(""));
    let scenario_dir = working_dir.join(parent);
    let scenario_dir = scenario_dir.canonicalize().unwrap_or(scenario_dir);
    pathdiff::diff_paths(working_dir, scenario_dir).unwrap_or_else(|| working_dir.into())
}

/// A template that renders to exactly this path.
pub fn path_template(path: &Path) -> String {
    escape_literal(&path.to_string_lossy())
}
