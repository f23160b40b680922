//! A regular expression from a manifest.

use std::ops::Deref;
use std::str::FromStr;

use regex::Regex;

#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(text).map(Self).map_err(|error| {
            // The crate draws the pattern above its message; our own underline already shows it.
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default();
            format!("not a valid regex: {}", cause.trim_start_matches("error: "))
        })
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

crate::units::manifest_string!(Pattern, "Regex", {
    "type": "string",
    "description": "A regular expression, found anywhere in the text unless anchored. Not a template.",
    "examples": ["listening on", "^node-info$"]
});
