//! The cause of each inconclusive gate, and what its user can do about it.

use super::gate::{GateReason, SampleFlaw};
use crate::analysis::verdict::InconclusiveCause::{
    self, LowerBound, Noise, NotComparable, NotMeasured,
};

impl GateReason {
    /// Why the gate is inconclusive. `None` if it is decided.
    pub fn cause(&self) -> Option<InconclusiveCause> {
        Some(self.cause_and_advice()?.0)
    }

    /// What would decide the gate. `None` if it is decided.
    pub fn advice(&self) -> Option<&'static str> {
        Some(self.cause_and_advice()?.1)
    }

    /// The same for another tool's files, to which no key of a scenario applies.
    pub fn advice_for_imports(&self) -> Option<&'static str> {
        match self {
            Self::Undecided { .. } => Some(
                "Run the benchmark more often on both sides, or on a quieter host, or widen the \
                tolerance.",
            ),
            Self::FlawedSample(SampleFlaw::Absent { .. }) => {
                Some("Have the benchmark report the metric in every run, or gate another one.")
            }
            _ => self.advice(),
        }
    }

    fn cause_and_advice(&self) -> Option<(InconclusiveCause, &'static str)> {
        Some(match self {
            Self::Regression { .. }
            | Self::OftenFarWorse(_)
            | Self::RegressionRuledOut { .. }
            | Self::OutOfBounds { .. }
            | Self::WithinBounds { .. } => return None,
            Self::WithoutOutsideSharing(reason) => return reason.cause_and_advice(),
            Self::FlawedSample(flaw) => flaw.cause_and_advice(),
            // Only against a history can more runs not help.
            Self::Undecided {
                prospects: None, ..
            } => (
                Noise,
                "More rounds do not help. Measure the baseline as an arm of the same `apply`, or \
                widen the tolerance. If the metric is declared `deterministic`, it is not.",
            ),
            Self::Undecided { .. } => (
                Noise,
                "Make more runs, or reduce the noise. In a scenario, `protocol.budget` does the \
                first, and `protocol.order = \"together\"` or a longer window the second.",
            ),
            Self::MayBeOftenFarWorse { .. } => (
                Noise,
                "Look at what the far worse runs did. More runs tell an occasional fault of the \
                build from a disturbance of the host.",
            ),
            Self::SomeRunsOutOfBounds { .. } => (
                Noise,
                "A limit passes only if every run is within it, so more runs do not help. Look at \
                the runs that are outside it, or move the limit.",
            ),
            Self::TooFewRuns { .. } => (
                NotMeasured,
                "Make more runs. If some were excluded or failed, remove the cause of that.",
            ),
            Self::HistoryTooShort { .. } => (
                NotMeasured,
                "Add entries with `runner history add`, or measure the baseline as an arm of the \
                same `apply`.",
            ),
            Self::DependsOnOutsideSharing { .. } => (
                NotComparable,
                "Close the other programs that use the app's files, or put the limit on \
                `footprint.isolated` or `private`.",
            ),
            Self::NotComparable(_) => (
                NotComparable,
                "Measure the baseline again, on the same host and with the same protocol and inputs.",
            ),
        })
    }
}

impl SampleFlaw {
    fn cause_and_advice(&self) -> (InconclusiveCause, &'static str) {
        match self {
            Self::Absent { .. } | Self::UnknownWork { .. } => (
                NotMeasured,
                "More runs do not help. Make the metric available in every arm, or gate another \
                one. `runner doctor` shows what this host can measure.",
            ),
            Self::Partial { .. } => (
                NotMeasured,
                "Find out why some requests or events gave no value. They may be the slowest ones.",
            ),
            Self::Skipped { .. } => (
                NotMeasured,
                "Run the scenario on a host that meets its requirements.",
            ),
            Self::NoUsableRun { .. } => (
                NotMeasured,
                "Remove the cause for which the runs failed or were excluded.",
            ),
            Self::LowerBound { .. } => (
                LowerBound,
                "More runs do not help. `runner doctor` shows which permission or kernel feature \
                gives the whole value. Or gate another metric.",
            ),
            Self::LessWork { .. } => (
                NotComparable,
                "Give every arm the same work. If the candidate is too slow to do it, that is the \
                regression.",
            ),
            Self::OtherExitCode { .. } => (
                NotComparable,
                "Find out why the exit codes differ. A program that gives up early costs less.",
            ),
            Self::StepLessSuccessful { .. } | Self::MoreFailuresThanBaseline { .. } => (
                NotComparable,
                "Fix the candidate's failures first. What failed may be what costs the most.",
            ),
        }
    }
}
