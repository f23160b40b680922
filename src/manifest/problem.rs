//! A mistake in a manifest, located by its keys. `loading::diagnostic` finds it in the text.

use std::fmt::Display;

use serde_json::Value;

use super::key_path::KeyPath;
use crate::template::closest_match;

/// Further problems of a manifest are not reported, so a check may stop when it has this many.
pub const MAX_REPORTED_PROBLEMS: usize = 50;
/// A message lists at most this many of the valid names.
const MAX_LISTED_NAMES: usize = 30;

/// A message about the value at a key path, or about its key.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub(super) at: KeyPath,
    pub(super) underline: Underline,
    pub(super) message: String,
    pub(super) repair: Option<Box<Repair>>,
}

/// The side of `key = value` that an error underlines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Underline {
    Key,
    Value,
}

/// An edit that makes a mistake go away, so that validation can continue and report the manifest's
/// other mistakes too. A repaired manifest is never run.
#[derive(Clone, Debug, PartialEq)]
pub enum Repair {
    RenameKey(String),
    RemoveKey,
    ReplaceValue(Value),
}

impl Problem {
    /// A problem that underlines the value at `at`.
    pub fn new(at: KeyPath, message: impl Display) -> Self {
        Self {
            at,
            underline: Underline::Value,
            message: message.to_string(),
            repair: None,
        }
    }

    /// A problem that underlines the last key of `at`.
    pub fn in_key(at: KeyPath, message: impl Display) -> Self {
        Self {
            underline: Underline::Key,
            ..Self::new(at, message)
        }
    }

    pub(super) fn with_repair(self, repair: Option<Repair>) -> Self {
        Self {
            repair: repair.map(Box::new),
            ..self
        }
    }
}

/// The end of a message about a name that is not among the `known` ones. It suggests the closest
/// match, as in "; did you mean `steady`?", or else lists the valid names.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut known: Vec<&str> = known.into_iter().collect();
    if let Some(closest) = closest_match(typed, known.iter().copied()) {
        return format!("; did you mean `{closest}`?");
    }
    if known.is_empty() {
        return "; none are defined".into();
    }
    if known.len() > MAX_LISTED_NAMES {
        known.truncate(MAX_LISTED_NAMES);
        known.push("…");
    }
    format!("; expected one of: {}", known.join(", "))
}
