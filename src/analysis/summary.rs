//! The output of analysis, which is stored as `summary.json`. Values are in base units, and changes
//! are fractions.
//!
//! The doc comments on these types and their fields are the descriptions in the published schema,
//! so notes that are only for readers of the code are plain comments.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::design::ComparisonSide;
use super::level_change::LevelChange;
use super::reasons::serialize::{as_text, as_texts};
use super::reasons::{GapReason, GapSubject, GateReason, Mismatch, OutcomeReason, Warning};
use super::verdict::{Band, Conclusion, Outcome, Verdict};
use crate::manifest::Protocol;
use crate::results::{Aggregate, Case, Metric, Provenance, RunRecord, RunStatus};

/// The JSON schema of what `T` serializes to.
pub fn schema<T: JsonSchema>() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft07().for_serialize();
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// What one `apply` found.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(title = "runner summary")]
pub struct Summary {
    /// The version of the results format.
    pub format: u32,
    pub scenario: String,
    pub outcome: Outcome,
    /// What decided the outcome.
    #[serde(rename = "why", serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub reason: OutcomeReason,
    /// Whether the arms were run in turns. If not, the day differs as well as the build.
    pub interleaved: bool,
    /// What stands in for a baseline arm. Null if the arms were interleaved.
    pub basis: Option<Basis>,
    pub provenance: Provenance,
    pub runs: Vec<RunRecord>,
    pub levels: Vec<Level>,
    pub comparisons: Vec<Comparison>,
    pub gates: Vec<GateResult>,
    /// With a control arm: how far each metric moved although nothing had changed.
    pub drift: Vec<Drift>,
    /// What makes a comparison less than fair.
    #[serde(serialize_with = "as_texts")]
    #[schemars(with = "Vec<String>")]
    pub warnings: Vec<Warning>,
    pub not_covered: Vec<Gap>,
}

impl Summary {
    /// The number of rounds to go on to, if more rounds may decide a gate that is undecided.
    pub fn next_look(&self, protocol: &Protocol) -> Option<u32> {
        let more_runs_may_help = self.gates.iter().any(|gate| gate.runs_needed.is_some());
        if self.outcome != Outcome::Inconclusive || !more_runs_may_help {
            return None;
        }
        let rounds_done = self.rounds_done();
        let mut looks = protocol.looks().into_iter();
        looks.find(|rounds| *rounds > rounds_done)
    }

    /// The last round in which a run ended. The runs of a stored baseline do not count.
    fn rounds_done(&self) -> u32 {
        self.runs
            .iter()
            .filter(|run| self.interleaved || run.arm == ComparisonSide::Candidate.arm_name())
            .filter(|run| run.status != RunStatus::Interrupted)
            .map(|run| run.repetition)
            .max()
            .unwrap_or(0)
    }

    /// The metrics that matter most: those that are gated, and those that are not details.
    pub fn main_metrics(&self) -> Vec<&Metric> {
        let gated: HashSet<&String> = self.gates.iter().map(|gate| &gate.metric).collect();
        let metrics = self.provenance.metrics.iter();
        metrics
            .filter(|metric| !metric.detail || gated.contains(&metric.name))
            .collect()
    }

    /// Whether the baseline is the entries of a history.
    pub fn is_against_history(&self) -> bool {
        let basis = self.basis.as_ref();
        basis.is_some_and(|basis| basis.kind == BasisKind::History)
    }
}

// Describes a baseline that was measured separately from the candidate.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Basis {
    pub kind: BasisKind,
    /// Where it was found.
    pub source: String,
    /// What differs besides the build. With any, no regression gate is decided.
    #[serde(serialize_with = "as_texts")]
    #[schemars(with = "Vec<String>")]
    pub mismatches: Vec<Mismatch>,
}

// What a baseline that was measured separately consists of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BasisKind {
    History,
    Results,
    Imported,
}

/// One metric in one arm and case, over the `ok` runs that have a value for it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Level {
    pub metric: String,
    pub case: Case,
    pub arm: String,
    pub n: usize,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// Some of the values are known to be incomplete.
    pub lower_bound: bool,
}

impl Level {
    /// The value that represents the arm: its median, or its maximum if the metric asks for that.
    pub fn figure(&self, metric: &Metric) -> f64 {
        match metric.aggregate {
            Aggregate::Median => self.median,
            Aggregate::Max => self.max,
        }
    }

    /// The change from the baseline's representative value to this arm's.
    pub fn change_from(&self, baseline: &Self, metric: &Metric) -> LevelChange {
        LevelChange::between(baseline.figure(metric), self.figure(metric))
    }
}

/// One arm against the baseline, where both have values.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub metric: String,
    pub case: Case,
    pub baseline: String,
    pub arm: String,
    /// The baseline's, then the arm's; likewise in `medians`.
    pub n: [usize; 2],
    pub medians: [f64; 2],
    /// The Hodges-Lehmann ratio less one. Where values reach zero it is `difference` over the baseline's
    /// median, and null if that is zero.
    pub change: Option<f64>,
    /// The 95% interval of `change`. Null with too few runs.
    pub interval: Option<[f64; 2]>,
    /// The Hodges-Lehmann difference, in the metric's unit.
    pub difference: f64,
    pub difference_interval: Option<[f64; 2]>,
    /// What the change was judged against, in the metric's unit.
    pub tolerance: f64,
    /// Two-sided Mann-Whitney, or Student's t against a history. Null for a deterministic metric.
    pub p: Option<f64>,
    pub verdict: Verdict,
    /// A regression gate set the tolerance, and `better` and `worse` are corrected for the number of gated comparisons.
    pub gated: bool,
    /// Where the arm lies with respect to the drift band. Null without a control arm.
    pub band: Option<Band>,
}

impl Comparison {
    /// Whether the verdict or the drift band answers this comparison. Reports and the ledger all
    /// take that from here.
    pub fn conclusion(&self) -> Conclusion {
        match (self.difference_interval, self.band) {
            (Some(_), band) => Conclusion::Tested {
                verdict: self.verdict,
                band,
            },
            (None, Some(band)) => Conclusion::DriftBandOnly(band),
            (None, None) => Conclusion::TooFewRuns,
        }
    }

    /// The tolerance as a fraction of the baseline's median.
    pub fn relative_tolerance(&self) -> f64 {
        let [baseline_median, _] = self.medians;
        self.tolerance / baseline_median.abs()
    }
}

// How far one metric moved in one case between the baseline and the control, which are one build.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Drift {
    pub metric: String,
    pub case: Case,
    pub baseline: f64,
    pub control: f64,
    /// The values that are no further from the baseline than the control is, or than the tolerance.
    pub band: [f64; 2],
}

impl Drift {
    /// The change from the baseline to the upper edge of the band.
    pub fn half_width(&self) -> LevelChange {
        let [_, upper_edge] = self.band;
        LevelChange::between(self.baseline, upper_edge)
    }

    /// The same change, always as a fraction of the baseline.
    pub fn relative_half_width(&self) -> f64 {
        let [_, upper_edge] = self.band;
        upper_edge / self.baseline - 1.0
    }
}

/// One gate on one metric, case and arm.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GateResult {
    pub name: String,
    pub metric: String,
    pub case: Case,
    pub arm: String,
    pub outcome: Outcome,
    #[serde(rename = "why", serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub reason: GateReason,
    /// Beside a pass: the ids of the arm's runs that were far beyond the baseline's worst.
    pub outliers: Vec<String>,
    /// Where more runs could decide it: about how many an arm, in all.
    pub runs_needed: Option<u32>,
}

// Something that the results do not cover.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Gap {
    #[serde(rename = "what", serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub subject: GapSubject,
    #[serde(rename = "why", serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub reason: GapReason,
}
