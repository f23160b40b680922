//! The possible answers: the outcome of a gate or a scenario, and the conclusion of a comparison.
//!
//! A doc comment on a type that derives `JsonSchema` becomes part of the published schema, so notes
//! that are only for readers of the code are plain comments.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

// The result of a gate, a scenario or a suite. It decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Inconclusive,
}

impl Outcome {
    /// A key that sorts failures first and passes last.
    pub fn urgency_rank(self) -> u8 {
        match self {
            Self::Fail => 0,
            Self::Inconclusive => 1,
            Self::Pass => 2,
        }
    }
}

// What the statistical test says about an arm, compared with the baseline, on one metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Same,
    Inconclusive,
}

// The statistical test behind a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestKind {
    PairedT,
    WelchT,
    MannWhitney,
    PredictionInterval,
    Direct,
}

// Why a gate or a scenario is inconclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InconclusiveCause {
    /// Everything was measured, but the runs vary too much for a decision.
    Noise,
    /// Values or runs are missing.
    NotMeasured,
    /// A value is known to be incomplete, so the true one may be higher.
    LowerBound,
    /// The arms differ in more than the build, such as in the host or in the work that they did.
    NotComparable,
}

// Where an arm lies relative to the drift band that the control arm shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Band {
    Inside,
    Outside,
}

/// The most that can be said about a comparison, given how many runs it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// There are enough runs for a confidence interval, so the verdict counts. The arm's place in
    /// the drift band, if there is one, is only additional information.
    Tested {
        verdict: Verdict,
        band: Option<Band>,
    },
    /// There are too few runs for a confidence interval, so only the drift band is known. That
    /// is no statistical test.
    DriftBandOnly(Band),
    /// There is neither a confidence interval nor a drift band.
    TooFewRuns,
}

impl Conclusion {
    /// The conclusion in one word, such as "worse" or "outside".
    pub fn keyword(self) -> String {
        match self {
            Self::Tested { verdict, .. } => verdict.to_string(),
            Self::DriftBandOnly(band) => band.to_string(),
            Self::TooFewRuns => Verdict::Inconclusive.to_string(),
        }
    }
}

/// The side of the baseline that an estimate is on, whether or not the change is significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSide {
    Better,
    Worse,
}

// These three are displayed as the words that they are serialized to.

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
