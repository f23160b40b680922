//! Serializes reasons as their sentences. These functions are for `#[serde(serialize_with)]`.

use std::fmt::Display;

use serde::Serializer;

/// Serializes `reason` as a string.
pub fn as_text<S: Serializer>(reason: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(reason)
}

/// Serializes `reasons` as an array of strings.
pub fn as_texts<S: Serializer>(reasons: &[impl Display], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(reasons.iter().map(ToString::to_string))
}
