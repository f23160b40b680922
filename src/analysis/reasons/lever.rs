//! Why a sweep's results are too weak to keep or to close a lever.

use std::fmt;

use super::gate::SampleFlaw;
use super::work::WorkDifference;

/// What keeps the comparison of a lever's arm on one metric from deciding the lever.
#[derive(Clone, Debug)]
pub enum LeverDoubt {
    FlawedSample(SampleFlaw),
    UnequalWork(WorkDifference),
    NegativeFixedCost {
        arm: String,
    },
    FitSpansZero {
        arm: String,
    },
    /// The metric is a cost per second, in a window whose length depends on the app.
    RateHidesCost,
    /// `runs` is the number of runs of the arm that has fewer.
    TooFewRuns {
        runs: usize,
        needed: usize,
    },
    /// The confidence interval neither shows a change nor rules one out.
    Inconclusive,
    /// The change is significant, but the control moved as far.
    InsideDriftBand,
    /// The arm is better in the metric, but it breaks one of the scenario's limits.
    FailedGate {
        gate: String,
    },
}

impl fmt::Display for LeverDoubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::FlawedSample(flaw) => flaw.fmt(f),
            Self::UnequalWork(difference) => {
                write!(f, "it and the baseline did different amounts of work: {difference}")
            }
            Self::NegativeFixedCost { arm } => write!(
                f,
                "the fit of {arm} has a negative fixed cost, so its line does not describe the costs"
            ),
            Self::FitSpansZero { arm } => {
                write!(f, "the confidence interval of the fit of {arm} contains zero")
            }
            Self::RateHidesCost => f.write_str(
                "the metric is a rate per second, which hides how long the work took; judge by a total such as cpu_time",
            ),
            Self::TooFewRuns { runs, needed } => {
                write!(f, "too few runs: a test needs {needed} per arm, and there were {runs}")
            }
            Self::Inconclusive => {
                f.write_str("the confidence interval neither shows a change nor rules one out")
            }
            Self::InsideDriftBand => {
                f.write_str("the change is inside the drift band, so it may be drift of the host")
            }
            Self::FailedGate { gate } => write!(f, "it is better, but it failed the gate {gate}"),
        }
    }
}
