//! A line of a program's output, and the stream that it came from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::platform::Moment;

// One of a program's two output streams. A doc comment here would become part of the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// One line, as subscribers receive it.
pub struct OutputLine<'a> {
    /// The text, without its line ending, escape sequences and secrets. It is never empty.
    pub text: &'a str,
    /// When the line was read.
    pub at: Moment,
    pub stream: Stream,
    /// Its position among the lines of both streams, from 1.
    pub number: u64,
}
