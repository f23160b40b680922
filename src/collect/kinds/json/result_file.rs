//! Reading the JSON that the app wrote to a file during this run, without what was there before.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::absence::JsonAbsence;
use crate::results::{JsonScanner, ScannedPart, regular_file};

const MAX_FILE_MIB: u64 = 256;

/// A file that the app is expected to write, rewrite or append to.
pub struct JsonResultFile {
    path: PathBuf,
    before_launch: FileContents,
}

/// A file at one moment.
struct FileContents {
    /// It is empty if the file could not be read.
    text: String,
    error: Option<Arc<io::Error>>,
    /// It is `None` if the file did not exist.
    modified: Option<SystemTime>,
}

impl FileContents {
    fn read(path: &Path) -> Self {
        let (text, error) = match regular_file::read_text(path, MAX_FILE_MIB) {
            Ok(text) => (text, None),
            Err(error) => (String::new(), Some(Arc::new(error))),
        };
        let modified = path.metadata().and_then(|metadata| metadata.modified());
        Self {
            text,
            error,
            modified: modified.ok(),
        }
    }
}

impl JsonResultFile {
    /// Remembers what the file holds now, so that it is not mistaken for this run's results.
    pub fn before_launch(path: PathBuf) -> Self {
        Self {
            before_launch: FileContents::read(&path),
            path,
        }
    }

    /// Passes to `visit` the documents and log lines that were appended since the launch, or all of
    /// them if the file was rewritten.
    pub fn scan_new_text(&self, mut visit: impl FnMut(ScannedPart)) -> Result<(), JsonAbsence> {
        let path = self.path.clone();
        let current = FileContents::read(&path);
        if current.modified.is_none() {
            return Err(JsonAbsence::FileMissing(path));
        }
        if let Some(error) = current.error {
            return Err(JsonAbsence::UnreadableFile { path, error });
        }
        let new_text = match current.text.strip_prefix(&self.before_launch.text) {
            Some("") if current.modified == self.before_launch.modified => {
                return Err(JsonAbsence::FileUnchanged(path));
            }
            // The file was rewritten, either with the same text or with another.
            Some("") | None => &current.text,
            Some(appended) => appended,
        };
        let scanned = JsonScanner::scan(new_text, None, |part| match part {
            ScannedPart::Unreadable(error) => Err(error),
            part => {
                visit(part);
                Ok(())
            }
        });
        scanned.map_err(|error| JsonAbsence::InvalidFile { path, error })
    }
}
