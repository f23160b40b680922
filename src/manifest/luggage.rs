//! The files that a scenario names by a relative path, and so needs to have with it on another machine.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Manifest, texts};
use crate::template::resolve_path;

#[derive(Default)]
pub struct ReferencedFiles {
    /// Files, and folders with all that is in them.
    pub with_contents: BTreeSet<PathBuf>,
    /// Working directories, which only have to exist.
    pub working_directories: BTreeSet<PathBuf>,
}

impl Manifest {
    pub fn referenced_files(&self) -> ReferencedFiles {
        let (texts, mut found) = (texts::find(&self.layers.root), ReferencedFiles::default());
        for setting in &self.arm_cases {
            let scope = self.dry_run_scope(setting).with(
                "scenario",
                serde_json::json!({"name": self.scenario.name, "dir": "."}),
            );
            for text in texts
                .iter()
                .filter(|text| text.is_template() && text.at.0[0] != "history")
            {
                let is = |key: &str| text.at.0.iter().any(|own| own == key);
                // Any other folder may be one that the app fills, or the whole project.
                let may_be_folder =
                    ["artifacts", "inputs", "files", "requires"].contains(&&*text.at.0[0]);
                let words = scope.render_arguments(&text.text).unwrap_or_default();
                let paths = words.iter().flat_map(|word| {
                    [
                        word.as_str(),
                        word.split_once('=').map_or("", |(_, value)| value),
                    ]
                });
                for path in paths
                    .filter(|path| !path.is_empty() && !path.starts_with('/'))
                    .map(|path| resolve_path(self.dir(), path))
                {
                    let is_used =
                        text.kind == "Path" || is("command") || is("programs") || is("env");
                    if is("cwd") && path.is_dir() {
                        found.working_directories.insert(path);
                    } else if is_used && path.is_file()
                        || text.kind == "Path" && may_be_folder && path.is_dir()
                    {
                        found.with_contents.insert(path);
                    }
                }
            }
        }
        found.working_directories.insert(self.dir().into());
        found
    }
}
