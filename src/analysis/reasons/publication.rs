//! What stands in the way of publishing a suite's figures.

use std::fmt;

use crate::results::Case;
use crate::units::{Span, Unit, format_value};

/// One way in which one scenario of a suite misses the suite's minimums.
#[derive(Debug)]
pub struct PublicationBlocker {
    pub scenario: String,
    pub shortfall: Shortfall,
}

impl fmt::Display for PublicationBlocker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}.", self.scenario, self.shortfall)
    }
}

/// A minimum that a scenario's results do not meet.
#[derive(Debug)]
pub enum Shortfall {
    NotRun,
    TooFewRuns {
        arm: String,
        case: Case,
        usable: usize,
        required: u32,
    },
    WindowTooShort {
        phase: Option<String>,
        seconds: f64,
        required: Span,
    },
    NotInterleaved,
    NoHash {
        arm: String,
    },
    NoCheck,
    RunsFailed {
        ids: Vec<String>,
    },
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotRun => f.write_str("it was not run"),
            Self::TooFewRuns {
                arm,
                case,
                usable,
                required,
            } => write!(
                f,
                "{} has {usable} of the {required} usable runs that it needs",
                case.qualify(arm)
            ),
            Self::WindowTooShort {
                phase,
                seconds,
                required,
            } => {
                match phase {
                    Some(phase) => write!(f, "the phase {phase}")?,
                    None => f.write_str("the window")?,
                }
                let length = format_value(*seconds, &Unit::seconds());
                write!(f, " lasted {length}, and must last {required}")
            }
            Self::NotInterleaved => f.write_str("it has no interleaved arms"),
            Self::NoHash { arm } => write!(f, "no hash is recorded for {arm}, which has no `path`"),
            Self::NoCheck => f.write_str("no check shows that the app worked in every run"),
            Self::RunsFailed { ids } => write!(f, "these runs failed: {}", ids.join(", ")),
        }
    }
}
