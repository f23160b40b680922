//! A regular expression from a manifest.

use std::ops::Deref;
use std::str::FromStr;

use regex::Regex;

use crate::units::manifest_string;

/// A compiled regex that can be deserialized from a string.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

#[derive(Debug, thiserror::Error)]
#[error("not a valid regex: {}", summarise(.0))]
pub struct ParsePatternError(regex::Error);

/// Returns the last line of the error. The lines before it repeat the pattern and point into it,
/// and our own error messages underline the pattern already.
fn summarise(error: &regex::Error) -> String {
    let message = error.to_string();
    let last_line = message.lines().last().unwrap_or_default();
    last_line.trim_start_matches("error: ").into()
}

impl FromStr for Pattern {
    type Err = ParsePatternError;

    fn from_str(text: &str) -> Result<Self, ParsePatternError> {
        Regex::new(text).map(Self).map_err(ParsePatternError)
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

manifest_string!(Pattern, "Regex", {
    "type": "string",
    "description": "A regular expression. It can match anywhere in the text, unless it is \
        anchored with `^` or `$`. It is not a template.",
    "examples": ["listening on", "^node-info$"]
});
