//! The last lines that a program printed, for the end of an error message.

use std::fmt;

use crate::process::CapturedOutput;

/// Displays as `; last output:` followed by the lines, or as nothing if there were none.
#[derive(Debug, Default)]
pub struct LastLines(String);

impl LastLines {
    pub fn of(output: &CapturedOutput) -> Self {
        Self(output.with_last_lines(""))
    }
}

impl fmt::Display for LastLines {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
