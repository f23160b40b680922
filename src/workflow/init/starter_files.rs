//! Choosing and writing the files that start a new scenario.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::shipped_scenarios::{DISPLAY_PART, scenario_with_dependencies};
use crate::manifest::editor_schema;
use crate::platform::files;

const SCHEMA_FILE: &str = "scenario.schema.json";

/// A file that `init` is about to write.
pub struct StarterFile {
    pub path: PathBuf,
    pub text: String,
}

impl StarterFile {
    /// Writes the file and any missing folders above it. A script is made executable.
    pub fn write(&self) -> Result<()> {
        self.write_with_parents()
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write_with_parents(&self) -> io::Result<()> {
        if let Some(dir) = self.path.parent() {
            fs::create_dir_all(dir)?;
        }
        fs::write(&self.path, &self.text)?;
        if self.text.starts_with("#!") {
            files::set_mode(&self.path, 0o755)?;
        }
        Ok(())
    }
}

/// The shipped scenario `name` at `scenario_path`, followed by the files that it needs beside it.
pub fn files_for_shipped_scenario(name: &str, scenario_path: &Path) -> Vec<StarterFile> {
    let mut starter_files = Vec::new();
    for file in scenario_with_dependencies(name) {
        starter_files.push(StarterFile {
            path: path_beside(scenario_path, file.name),
            text: file.text_for_one_folder(),
        });
    }
    if let Some(scenario) = starter_files.first_mut() {
        scenario.path = scenario_path.into();
    }
    starter_files
}

/// The fragment that starts a private display, for the scenario at `scenario_path` to extend.
pub fn display_part_file(scenario_path: &Path) -> StarterFile {
    StarterFile {
        path: path_beside(scenario_path, DISPLAY_PART.name),
        text: DISPLAY_PART.text_for_one_folder(),
    }
}

/// The JSON Schema that gives editors completion and checks for the scenario at `scenario_path`.
pub fn schema_file(scenario_path: &Path) -> StarterFile {
    StarterFile {
        path: path_beside(scenario_path, SCHEMA_FILE),
        text: format!("{:#}\n", editor_schema()),
    }
}

fn path_beside(scenario_path: &Path, name: &str) -> PathBuf {
    scenario_path.parent().unwrap_or(Path::new("")).join(name)
}
