//! Getting at a manifest's text, in the working tree or in a git revision.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::template::resolve_path;

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Debug, Default)]
pub enum FileSource {
    #[default]
    Disk,
    Revision(String),
}

impl FileSource {
    /// The one name of the file `name` in `dir`.
    pub(super) fn locate(&self, dir: &Path, name: &Path) -> Result<PathBuf> {
        if let Self::Revision(_) = self {
            return Ok(resolve_path(dir, &name.to_string_lossy()));
        }
        let path = dir.join(name);
        let whole = path.canonicalize()?;
        ensure!(whole.is_file(), "it is not a file");
        // An error quotes the text, so a stranger's link must not lead to the environment or to a key.
        ensure!(
            !path.is_symlink() || whole.extension().is_some_and(|found| found == "toml"),
            "it links to a file that is not `.toml`"
        );
        Ok(whole)
    }

    pub(super) fn read(&self, whole: &Path) -> Result<String> {
        let mut bytes = Vec::new();
        match self {
            Self::Disk => {
                _ = File::open(whole)?
                    .take(LARGEST_FILE + 1)
                    .read_to_end(&mut bytes)?
            }
            Self::Revision(revision) => {
                let dir = whole
                    .ancestors()
                    .skip(1)
                    .find(|dir| dir.is_dir())
                    .unwrap_or(whole);
                let object = format!("{revision}:./{}", whole.strip_prefix(dir)?.display());
                // Unlike `git show`, this runs none of the repository's filters.
                let git = duct::cmd!("git", "cat-file", "blob", "--end-of-options", object)
                    .dir(dir)
                    .stdin_null();
                let done = git
                    .stdout_capture()
                    .stderr_capture()
                    .unchecked()
                    .run()
                    .context("cannot run git")?;
                ensure!(
                    done.status.success(),
                    "{}",
                    String::from_utf8_lossy(&done.stderr)
                        .trim()
                        .trim_start_matches("fatal: ")
                );
                bytes = done.stdout;
            }
        }
        ensure!(
            bytes.len() as u64 <= LARGEST_FILE,
            "it is larger than 1 MiB"
        );
        let text = String::from_utf8(bytes)
            .context("it is not UTF-8, which TOML requires; save it in that encoding")?;
        Ok(text.trim_start_matches('\u{feff}').into())
    }

    pub fn name(&self, path: &Path) -> String {
        match self {
            Self::Disk => path.display().to_string(),
            Self::Revision(revision) => format!("{revision}:{}", path.display()),
        }
    }
}
