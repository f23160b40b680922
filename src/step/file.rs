//! The `file` step: a file exists, holds some text, or is gone.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Attempt, StepFailure, StepKind};
use crate::process::LineSplitter;
use crate::template::{PathTemplate, Pattern};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct File {
    /// A file, a folder or a socket.
    path: PathTemplate,
    /// Some line of the file must match this.
    pattern: Option<Pattern>,
    /// Turn it round: the file, or such a line in it, must not be there.
    #[serde(default)]
    absent: bool,
}

impl StepKind for File {
    fn describe(&self) -> String {
        format!("file `{}`", self.path.source())
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        let path = self.path.render(attempt.scope())?;
        attempt.settle(|| {
            let unreadable = |error| format!("cannot read {}: {error}", path.display());
            let (there, state) = match &self.pattern {
                _ if !path.try_exists().map_err(unreadable)? => {
                    (false, "does not exist".to_owned())
                }
                None => (true, "exists".into()),
                Some(pattern) if has_line(&path, pattern).map_err(unreadable)? => {
                    (true, "has such a line".into())
                }
                Some(pattern) => (
                    false,
                    format!("has no line that matches `{}`", pattern.as_str()),
                ),
            };
            Ok((there == self.absent).then(|| format!("{} {state}", path.display())))
        })
    }
}

fn has_line(path: &Path, pattern: &Pattern) -> io::Result<bool> {
    // Opening a pipe would wait for its writer.
    if !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (mut file, mut buffer) = (fs::File::open(path)?, vec![0; 1 << 16]);
    let (mut lines, mut found) = (LineSplitter::default(), false);
    while !found && let count @ 1.. = file.read(&mut buffer)? {
        lines.feed(&buffer[..count], |line| found |= pattern.is_match(line));
    }
    lines.flush(|line| found |= pattern.is_match(line));
    Ok(found)
}
