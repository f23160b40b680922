//! What the results do not cover, and why.

use std::fmt;

use crate::analysis::design::ComparisonSide;
use crate::results::{Case, Metric};

/// The thing that the results do not cover.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GapSubject {
    /// An item of the manifest's `not_covered`.
    Topic(String),
    /// A metric, by its full name.
    Metric(String),
    Arm(String),
    Case(Case),
    ArmInCase {
        arm: String,
        case: Case,
    },
}

impl GapSubject {
    /// The name of the metric that this one would be a detail of, such as `wake` for `wake.p95`.
    pub fn parent_metric(&self) -> Option<&str> {
        match self {
            Self::Metric(name) => Metric::parent_name(name),
            _ => None,
        }
    }
}

impl fmt::Display for GapSubject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Topic(text) | Self::Metric(text) => f.write_str(text),
            Self::Arm(arm) => write!(f, "the arm {arm}"),
            Self::Case(case) => write!(f, "the case {case}"),
            Self::ArmInCase { arm, case } => f.write_str(&case.qualify(arm)),
        }
    }
}

/// Why the results do not cover something. Each `reason` is the text that a run recorded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GapReason {
    /// The manifest says so.
    Declared,
    Skipped {
        reason: String,
    },
    Absent {
        reason: String,
        runs: RunCount,
    },
    LowerBound {
        reason: String,
        runs: RunCount,
    },
    Partial {
        reason: String,
        runs: RunCount,
    },
    /// The other side of the comparison does not have it.
    OnlyIn(ComparisonSide),
}

/// How many of the usable runs a gap affects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunCount {
    pub affected: usize,
    pub usable: usize,
}

impl RunCount {
    /// The words that follow a reason. There are none if the gap affects every run.
    fn suffix(self) -> String {
        if self.affected < self.usable {
            format!(" (in {} of {} runs)", self.affected, self.usable)
        } else {
            String::new()
        }
    }
}

impl fmt::Display for GapReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Declared => f.write_str("outside this scenario"),
            Self::Skipped { reason } => write!(f, "skipped: {reason}"),
            Self::Absent { reason, runs } => write!(f, "{reason}{}", runs.suffix()),
            Self::LowerBound { reason, runs } => {
                write!(f, "only a lower bound is known: {reason}{}", runs.suffix())
            }
            Self::Partial { reason, runs } => {
                write!(f, "the value is only partial: {reason}{}", runs.suffix())
            }
            Self::OnlyIn(side) => write!(f, "only in the {}", side.arm_name()),
        }
    }
}
