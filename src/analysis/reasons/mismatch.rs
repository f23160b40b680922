//! The differences between two sets of results that make them incomparable.

use std::fmt;

use crate::results::import::LabelDifference;

/// Something that differs between the baseline and the candidate besides the build.
#[derive(Clone, Debug)]
pub enum Mismatch {
    /// The identities of the two hosts.
    Host { baseline: String, candidate: String },
    /// The manifest keys that decide how a value is measured, and that differ.
    Protocol { keys: Vec<String> },
    /// An input file has another hash, or only one side has it.
    Input { name: String },
    /// Another tool's files name a different host, model, unit or status.
    Environment(LabelDifference),
    /// A mismatch that a stored `baseline.json` records as a sentence.
    Recorded(String),
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host {
                baseline,
                candidate,
            } => write!(f, "the host was {baseline}, and is now {candidate}"),
            Self::Protocol { keys } => write!(f, "the protocol differs in {}", keys.join(", ")),
            Self::Input { name } => write!(f, "the input {name} differs"),
            Self::Environment(difference) => difference.fmt(f),
            Self::Recorded(sentence) => f.write_str(sentence),
        }
    }
}
