//! Results in another tool's file that no gate has seen, and that therefore prevent a pass.

use std::fmt;

use crate::analysis::design::ComparisonSide;
use crate::results::Case;
use crate::results::import::{SplitCase, UnreadableResult};

/// A sentence lists at most this many unreadable results.
const MAX_LISTED_RESULTS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum UnjudgedResults {
    Unreadable {
        side: ComparisonSide,
        results: Vec<UnreadableResult>,
    },
    SplitOff(SplitCase),
    /// Every run of the baseline failed in a case that the candidate does not have. If a whole test
    /// binary crashed, the benchmarks that it never reached have no baseline.
    FailedInBaseline {
        case: Case,
        reason: String,
    },
}

impl UnjudgedResults {
    /// Whether a file itself is damaged.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Unreadable { .. })
    }
}

impl fmt::Display for UnjudgedResults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreadable { side, results } => {
                let noun = if results.len() == 1 {
                    "result"
                } else {
                    "results"
                };
                let listed = results.iter().take(MAX_LISTED_RESULTS);
                let mut clauses: Vec<String> = listed.map(ToString::to_string).collect();
                if results.len() > MAX_LISTED_RESULTS {
                    clauses.push(format!("and {} more", results.len() - MAX_LISTED_RESULTS));
                }
                write!(
                    f,
                    "{} {noun} of the {} could not be read ({})",
                    results.len(),
                    side.arm_name(),
                    clauses.join("; ")
                )
            }
            Self::SplitOff(SplitCase { case, runs }) => write!(
                f,
                "{runs} of the candidate's runs are in a new case{}, but may belong to one of the baseline's; `--key` says which fields make a case",
                case.qualify("")
            ),
            Self::FailedInBaseline { case, reason } => {
                write!(f, "{} failed: {reason}", case.qualify("the baseline"))
            }
        }
    }
}
