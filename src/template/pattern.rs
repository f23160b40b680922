//! A regular expression from a manifest.

use std::ops::Deref;
use std::str::FromStr;

use regex::Regex;
use regex_automata::meta;

use super::budget::{self, BudgetExceeded, Resource};
use crate::units::manifest_string;

/// The size at which the `regex` crate gives up on one regex.
const MAX_REGEX_BYTES: usize = 10 << 20;

// The parser's work is paid for in advance, since the compiled size does not show it: `\w{0}`
// compiles to nothing.
const COST_OF_BYTE: usize = 128;
/// An escape such as `\w` can stand for hundreds of ranges of characters.
const COST_OF_ESCAPE: usize = 8 << 10;
/// To ignore case, the parser visits every character of a class, and there can be a million.
const COST_OF_CASELESS_CLASS: usize = 512 << 10;

/// A compiled regex that can be deserialized from a string.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

#[derive(Debug, thiserror::Error)]
pub enum ParsePatternError {
    #[error("not a valid regex: {}", summarise(.0))]
    Invalid(regex::Error),
    #[error(transparent)]
    OverBudget(#[from] BudgetExceeded),
}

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
        let compiled = match budget::remembered_regex(text) {
            Some(compiled) => compiled,
            None => {
                pay_for_compiling(text)?;
                let compiled = Regex::new(text);
                budget::remember_regex(text, &compiled);
                compiled
            }
        };
        compiled.map(Self).map_err(ParsePatternError::Invalid)
    }
}

fn pay_for_compiling(text: &str) -> Result<(), BudgetExceeded> {
    if !budget::is_active() {
        return Ok(());
    }
    budget::spend(Resource::RegexMemory, parsing_cost(text))?;
    // `Regex` does not tell its size, but the engine that it is built on does.
    let config = meta::Config::new().nfa_size_limit(Some(MAX_REGEX_BYTES));
    let size = match meta::Builder::new().configure(config).build(text) {
        Ok(engine) => engine.memory_usage(),
        Err(error) => error.size_limit().unwrap_or_default(),
    };
    budget::spend(Resource::RegexMemory, size)
}

/// An upper bound, which counts everything that looks like a class or a flag.
fn parsing_cost(text: &str) -> usize {
    let count = |part: &str| text.matches(part).count();
    let mut cost = text.len() * COST_OF_BYTE + count("\\") * COST_OF_ESCAPE;
    let may_ignore_case = text.split("(?").skip(1).any(|group| {
        let mut flags = group.chars().take_while(char::is_ascii_alphabetic);
        flags.any(|flag| flag == 'i')
    });
    if may_ignore_case {
        cost += (count("[") + count("\\p") + count("\\P")) * COST_OF_CASELESS_CLASS;
    }
    cost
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
