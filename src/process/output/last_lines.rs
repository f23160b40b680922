//! The last lines that a program printed, for the end of an error message.

use std::fmt;

/// Displays as `; last output:` followed by the lines, or as nothing if there were none.
#[derive(Debug, Default)]
pub struct LastLines(pub(super) Vec<String>);

impl fmt::Display for LastLines {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        write!(f, "; last output:\n{}", self.0.join("\n"))
    }
}
