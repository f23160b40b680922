//! The `file` step, which waits for a file to exist, to contain a matching line, or to be gone.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::process::LineSplitter;
use crate::results::regular_file;
use crate::step::attempt::{Attempt, StateCheck};
use crate::step::error::StepError;
use crate::step::kind::StepKind;
use crate::template::{PathTemplate, Pattern};

const READ_BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct FileStep {
    /// The file, folder or socket to wait for.
    path: PathTemplate,
    /// A pattern that at least one line of the file must match.
    pattern: Option<Pattern>,
    /// Invert the condition: wait until the path does not exist or, with `pattern`, until no line
    /// of the file matches.
    #[serde(default)]
    absent: bool,
}

/// What was found at the step's path. It displays as the rest of a sentence about that path.
#[derive(Debug, thiserror::Error)]
enum FileState {
    #[error("does not exist")]
    Missing,
    /// The path exists, and the step has no pattern.
    #[error("exists")]
    Exists,
    #[error("has a matching line")]
    HasMatchingLine,
    #[error("has no line that matches `{pattern}`")]
    NoMatchingLine { pattern: String },
}

#[derive(Debug, thiserror::Error)]
enum FileStepError {
    #[error("cannot read {}: {error}", .path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{} {state}", .path.display())]
    WrongState { path: PathBuf, state: FileState },
}

impl StepKind for FileStep {
    fn describe(&self) -> String {
        format!("file `{}`", self.path.source())
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepError> {
        let path = self.path.render(attempt.scope())?;
        attempt.poll_state(|| self.check(path.clone()))
    }
}

impl FileStep {
    /// Checks once whether the file at `path` is as the step wants it.
    fn check(&self, path: PathBuf) -> Result<StateCheck<FileStepError>, StepError> {
        let state = match self.read_state(&path) {
            Ok(state) => state,
            Err(error) => return Err(FileStepError::Unreadable { path, error }.into()),
        };
        let is_present = matches!(state, FileState::Exists | FileState::HasMatchingLine);
        let should_be_present = !self.absent;
        if is_present == should_be_present {
            return Ok(StateCheck::Reached);
        }
        let mismatch = FileStepError::WrongState { path, state };
        Ok(StateCheck::NotReached(mismatch))
    }

    fn read_state(&self, path: &Path) -> io::Result<FileState> {
        if !path.try_exists()? {
            return Ok(FileState::Missing);
        }
        let Some(pattern) = &self.pattern else {
            return Ok(FileState::Exists);
        };
        if has_matching_line(path, pattern)? {
            return Ok(FileState::HasMatchingLine);
        }
        let pattern = pattern.as_str().into();
        Ok(FileState::NoMatchingLine { pattern })
    }
}

/// Reads the file in chunks, and stops at the first chunk that completes a matching line.
fn has_matching_line(path: &Path, pattern: &Pattern) -> io::Result<bool> {
    let mut file = regular_file::open(path)?;
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    let mut splitter = LineSplitter::default();
    let mut matched = false;
    while !matched {
        let length = file.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        splitter.feed(&buffer[..length], |line| matched |= pattern.is_match(line));
    }
    splitter.flush(|line| matched |= pattern.is_match(line));
    Ok(matched)
}
