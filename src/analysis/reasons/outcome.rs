//! Why a scenario as a whole passed, failed or was inconclusive.

use std::fmt;

use super::gap::GapSubject;
use super::unjudged::UnjudgedResults;
use crate::analysis::design::ComparisonSide;
use crate::analysis::verdict::{InconclusiveCause, Outcome};
use crate::results::Case;

/// What decided the outcome of a scenario.
#[derive(Clone, Debug, PartialEq)]
pub enum OutcomeReason {
    GatesFailed(GateNames),
    RunsFailed(FailedRuns),
    GatesAndRunsFailed(GateNames, FailedRuns),
    /// Some arm has not reached a planned look in some case.
    Unfinished,
    NoUsableRun {
        arm: String,
        case: Case,
    },
    MoreFailuresThanBaseline {
        arm: String,
        case: Case,
    },
    ResultsUnjudged(UnjudgedResults),
    GatesUndecided(GateNames),
    /// There are gates, but none of them covers a metric and a case that the results have.
    NothingToJudge,
    /// The baseline has a case that a gate covers, and the candidate does not.
    GatedCaseMissing {
        case: Case,
        only_in: ComparisonSide,
    },
    GatesPassed(GateNames),
    NoGates,
    SmokeTestRan,
    /// Nothing stands against a pass, but some cases or arms were not run on this host.
    PassedWithSkips {
        /// `None` if the scenario has no gates.
        passed: Option<GateNames>,
        skipped: SkippedSubjects,
    },
}

impl OutcomeReason {
    /// The outcome that follows from this reason.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::GatesFailed(_) | Self::RunsFailed(_) | Self::GatesAndRunsFailed(..) => {
                Outcome::Fail
            }
            Self::Unfinished
            | Self::NoUsableRun { .. }
            | Self::MoreFailuresThanBaseline { .. }
            | Self::ResultsUnjudged(_)
            | Self::GatesUndecided(_)
            | Self::NothingToJudge
            | Self::GatedCaseMissing { .. } => Outcome::Inconclusive,
            Self::GatesPassed(_)
            | Self::NoGates
            | Self::SmokeTestRan
            | Self::PassedWithSkips { .. } => Outcome::Pass,
        }
    }

    /// Why the outcome is inconclusive. `None` if it is not, or if the gates have the cause.
    pub fn cause(&self) -> Option<InconclusiveCause> {
        match self {
            Self::MoreFailuresThanBaseline { .. } => Some(InconclusiveCause::NotComparable),
            Self::Unfinished
            | Self::NoUsableRun { .. }
            | Self::ResultsUnjudged(_)
            | Self::NothingToJudge
            | Self::GatedCaseMissing { .. } => Some(InconclusiveCause::NotMeasured),
            Self::GatesUndecided(_)
            | Self::GatesFailed(_)
            | Self::RunsFailed(_)
            | Self::GatesAndRunsFailed(..)
            | Self::GatesPassed(_)
            | Self::NoGates
            | Self::SmokeTestRan
            | Self::PassedWithSkips { .. } => None,
        }
    }

    /// The cases and arms that a pass does not cover, because they were skipped.
    pub fn skipped(&self) -> &[GapSubject] {
        match self {
            Self::PassedWithSkips { skipped, .. } => &skipped.0,
            _ => &[],
        }
    }
}

impl fmt::Display for OutcomeReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::GatesFailed(gates) => write!(f, "{gates} failed"),
            Self::RunsFailed(runs) => runs.fmt(f),
            Self::GatesAndRunsFailed(gates, runs) => write!(f, "{gates} failed, and {runs}"),
            Self::Unfinished => f.write_str("not all the planned runs were completed"),
            Self::NoUsableRun { arm, case } => {
                write!(f, "no run of {} was usable", case.qualify(arm))
            }
            Self::MoreFailuresThanBaseline { arm, case } => {
                let subject = case.qualify(arm);
                write!(f, "{subject} failed more often than the baseline")
            }
            Self::ResultsUnjudged(results) => results.fmt(f),
            Self::GatesUndecided(gates) => write!(f, "{gates} could not be decided"),
            Self::NothingToJudge => {
                f.write_str("no gate applies to any metric and case in these results")
            }
            Self::GatedCaseMissing { case, only_in } => {
                let side = only_in.arm_name();
                write!(f, "the gated case {case} is only in the {side}")
            }
            Self::GatesPassed(gates) => write!(f, "{gates} passed"),
            Self::SmokeTestRan => f.write_str("this was only a smoke test, and no gate was judged"),
            Self::NoGates => f.write_str("the scenario has no gates"),
            Self::PassedWithSkips { passed, skipped } => match passed {
                Some(gates) => write!(f, "{gates} passed, but {skipped}"),
                None => write!(f, "{}, and {skipped}", Self::NoGates),
            },
        }
    }
}

/// One or more cases or arms that were skipped, displayed as in "the case backend=cuda was skipped".
#[derive(Clone, Debug, PartialEq)]
pub struct SkippedSubjects(pub Vec<GapSubject>);

impl fmt::Display for SkippedSubjects {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_slice() {
            [] => f.write_str("nothing was skipped"),
            [only] => write!(f, "{only} was skipped"),
            [first, second] => write!(f, "{first} and {second} were skipped"),
            [first, others @ ..] => write!(f, "{first} and {} more were skipped", others.len()),
        }
    }
}

/// The names of one or more gates, displayed as in "the gates cpu, rss".
#[derive(Clone, Debug, PartialEq)]
pub struct GateNames(pub Vec<String>);

impl fmt::Display for GateNames {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let noun = if self.0.len() == 1 { "gate" } else { "gates" };
        write!(f, "the {noun} {}", self.0.join(", "))
    }
}

/// A number of failed runs that is more than the protocol allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FailedRuns {
    pub failed: usize,
    pub total: usize,
}

impl fmt::Display for FailedRuns {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {} runs failed", self.failed, self.total)
    }
}
