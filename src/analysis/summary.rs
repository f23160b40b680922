//! The output of analysis, which is stored as `summary.json`. Values are in base units, and changes
//! are fractions.
//!
//! The doc comments on these types and their fields are the descriptions in the published schema,
//! so notes that are only for readers of the code are plain comments.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::plain_change::LevelChange;
use super::reasons::serialize::{as_text, as_texts};
use super::reasons::{GapReason, GapSubject, GateReason, Mismatch, OutcomeReason, Warning};
use super::verdict::{Band, ChangeSide, Conclusion, InconclusiveCause, Outcome, TestKind, Verdict};
use crate::results::{Aggregate, Case, Metric, Provenance, RunRecord};

/// A change within the tolerance is looked into if its p-value and its size reach these.
const CERTAIN_P_VALUE: f64 = 0.0005;
const MIN_NOTABLE_CHANGE: f64 = 0.01;

/// The JSON schema of what `T` serializes to.
pub fn schema<T: JsonSchema>() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft07().for_serialize();
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// The results of one scenario and how they were judged. Values are in base units, such as seconds
/// and bytes, and changes are fractions.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(title = "runner summary")]
pub struct Summary {
    /// The version of the results format.
    pub format: u32,
    pub scenario: String,
    pub outcome: Outcome,
    /// Why the outcome is inconclusive, or else null. It is `noise` only if nothing else stands
    /// against a pass.
    pub cause: Option<InconclusiveCause>,
    /// The reason for the outcome, in words.
    #[serde(rename = "why", serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub reason: OutcomeReason,
    /// Whether the arms took turns in the same `apply`. If not, the state of the host may have
    /// changed as well as the build.
    pub interleaved: bool,
    /// The separately measured baseline that the results are compared with. Null if the arms were
    /// interleaved.
    pub basis: Option<Basis>,
    pub provenance: Provenance,
    pub runs: Vec<RunRecord>,
    pub levels: Vec<Level>,
    pub comparisons: Vec<Comparison>,
    pub gates: Vec<GateResult>,
    /// How far each metric moved between the baseline and the control, which are the same build.
    /// Empty without a control arm.
    pub drift: Vec<Drift>,
    /// For a matrix of request rates, the highest rate at which each arm keeps the objectives.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub load_curves: Vec<LoadCurve>,
    /// Warnings about anything that may bias a comparison.
    #[serde(serialize_with = "as_texts")]
    #[schemars(with = "Vec<String>")]
    pub warnings: Vec<Warning>,
    pub not_covered: Vec<Gap>,
}

impl Summary {
    /// Whether more rounds may decide a gate, and so the outcome.
    pub fn needs_more_rounds(&self) -> bool {
        self.outcome == Outcome::Inconclusive
            && self.gates.iter().any(|gate| gate.runs_needed.is_some())
    }

    /// The metrics that matter most: those that are gated, and those that are not details.
    pub fn main_metrics(&self) -> Vec<&Metric> {
        let gated: HashSet<&String> = self.gates.iter().map(|gate| &gate.metric).collect();
        let metrics = self.provenance.metrics.iter();
        metrics
            .filter(|metric| !metric.detail || gated.contains(&metric.name))
            .collect()
    }

    /// Whether some comparison has enough runs for an interval, and so for a verdict.
    pub fn has_tested_comparison(&self) -> bool {
        let mut conclusions = self.comparisons.iter().map(Comparison::conclusion);
        conclusions.any(|conclusion| matches!(conclusion, Conclusion::Tested { .. }))
    }

    /// Whether some comparison has too few runs for an interval, and only the drift band to go by.
    pub fn has_drift_band_only_comparison(&self) -> bool {
        let mut conclusions = self.comparisons.iter().map(Comparison::conclusion);
        conclusions.any(|conclusion| matches!(conclusion, Conclusion::DriftBandOnly(_)))
    }

    /// Whether the baseline is the entries of a history.
    pub fn is_against_history(&self) -> bool {
        let basis = self.basis.as_ref();
        basis.is_some_and(|basis| basis.kind == BasisKind::History)
    }
}

/// A baseline that was measured separately from the candidate.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Basis {
    pub kind: BasisKind,
    /// The location from which the baseline was read.
    pub source: String,
    /// The differences between the two sides other than the build, such as the host or the
    /// protocol. If there are any, every regression gate is inconclusive.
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

/// Summary statistics of one metric for one arm in one case, over the runs with the status `ok`
/// that have a value for it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Level {
    pub metric: String,
    pub case: Case,
    pub arm: String,
    pub n: usize,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// Whether some of the values are known to be incomplete, so that the true values may be
    /// higher.
    pub lower_bound: bool,
    /// Whether some of the values come from only a part of a run's requests or events, because the
    /// others failed or gave no value.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub partial: bool,
}

impl Level {
    /// The value that represents the arm: its median, or its maximum if the metric asks for that.
    pub fn figure(&self, metric: &Metric) -> f64 {
        match metric.aggregate {
            Aggregate::Median => self.median,
            Aggregate::Max => self.max,
        }
    }
}

/// The comparison of one arm with the baseline, for a metric and a case in which both have values.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub metric: String,
    pub case: Case,
    pub baseline: String,
    pub arm: String,
    /// The number of values of the baseline and of the arm, in that order. `medians` has the same
    /// order.
    pub n: [usize; 2],
    pub medians: [f64; 2],
    /// The relative change: the estimate of the ratio to the baseline, minus one, so 0.05 means 5%
    /// higher. If some values are zero, it is `difference` divided by the baseline's median. It is
    /// null if that median is zero, if a value is negative, or if the metric is a coefficient of a
    /// fit whose confidence interval contains zero.
    pub change: Option<f64>,
    /// The 95% confidence interval of `change`. Null if there are too few runs.
    pub interval: Option<[f64; 2]>,
    /// The estimate of the difference from the baseline, in the metric's unit.
    pub difference: f64,
    pub difference_interval: Option<[f64; 2]>,
    /// The largest change that does not matter, in the metric's unit. The verdict compares the
    /// change with it.
    pub tolerance: f64,
    /// The test that gave the estimate, the interval and the p-value. It is `direct` for a
    /// deterministic metric, whose values are compared without a test.
    pub test: TestKind,
    /// How many runs, or rounds in a paired test, were left out of the estimate as far outliers.
    pub set_aside: usize,
    /// Whether the arm has too many far worse runs for the interval to speak for it.
    #[serde(skip)]
    pub is_often_far_worse: bool,
    /// The two-sided p-value. Null for a deterministic metric, or if there are too few runs.
    pub p: Option<f64>,
    pub verdict: Verdict,
    /// Whether a regression gate covers this comparison. If so, the gate sets the tolerance, and
    /// the verdicts `better` and `worse` are corrected for the number of gated comparisons.
    pub gated: bool,
    /// Whether the arm is inside or outside the drift band. Null without a control arm.
    pub band: Option<Band>,
    /// For a metric of the process tree that got worse, the processes whose change is more than
    /// noise, largest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub contributions: Vec<Contribution>,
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

    /// Whether the arm is worse: by its verdict or, within the tolerance, beyond any doubt.
    pub fn has_worsened(&self, metric: &Metric) -> bool {
        let is_certain = self.p.is_some_and(|p| p <= CERTAIN_P_VALUE)
            && self
                .change
                .is_none_or(|change| change.abs() >= MIN_NOTABLE_CHANGE);
        self.verdict == Verdict::Worse || (is_certain && self.side(metric) == ChangeSide::Worse)
    }

    /// Whether the arm has worsened, and not by an amount that is known to be within the tolerance.
    /// Besides the verdict `worse`, that covers a clear rise from one lower bound to another.
    pub fn is_regression(&self, metric: &Metric) -> bool {
        self.has_worsened(metric) && self.verdict != Verdict::Same
    }

    /// The side of the baseline that the estimate is on. `metric` is the one that was compared.
    pub fn side(&self, metric: &Metric) -> ChangeSide {
        let estimate = self.change.unwrap_or(self.difference);
        // An arm that is often far worse is worse, wherever its typical run is.
        if self.verdict == Verdict::Worse || metric.better.badness(estimate) > 0.0 {
            ChangeSide::Worse
        } else {
            ChangeSide::Better
        }
    }

    /// The tolerance as a fraction of the baseline's median.
    pub fn relative_tolerance(&self) -> f64 {
        let [baseline_median, _] = self.medians;
        self.tolerance / baseline_median.abs()
    }
}

/// What the processes of one name or role, or their threads of one name, added to a change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Contribution {
    /// The role or the name. It is null for CPU time that no named process accounts for.
    pub name: Option<String>,
    pub presence: Presence,
    /// The medians over the runs of the baseline and of the arm, in the metric's unit.
    pub baseline: f64,
    pub candidate: f64,
    /// The estimated difference, in the metric's unit.
    pub change: f64,
    /// `change` as a fraction of the whole metric's. It is negative for a part that got better.
    pub share: f64,
    /// For a process, its threads that changed by more than noise explains.
    pub threads: Vec<Contribution>,
}

// Whether a process or a thread exists in both arms.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    Both,
    New,
    Vanished,
}

/// How far one metric moved in one case between the baseline and the control, which are the same
/// build.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Drift {
    pub metric: String,
    pub case: Case,
    pub baseline: f64,
    pub control: f64,
    /// The lower and upper edge of the drift band. It extends on both sides of the baseline by the
    /// control's change, or by the tolerance if that is larger.
    pub band: [f64; 2],
    /// Whether the band's width can be stated as a percentage of the baseline.
    #[serde(skip)]
    pub is_relative: bool,
}

impl Drift {
    /// The change from the baseline to the upper edge of the band.
    pub fn half_width(&self) -> LevelChange {
        let [_, upper_edge] = self.band;
        if self.is_relative {
            LevelChange::between(self.baseline, upper_edge)
        } else {
            LevelChange::Absolute(upper_edge - self.baseline)
        }
    }

    /// The same change, always as a fraction of the baseline.
    pub fn relative_half_width(&self) -> f64 {
        let [_, upper_edge] = self.band;
        upper_edge / self.baseline - 1.0
    }
}

/// How one arm fared under the cases of a matrix that differ only in a step's `rate`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LoadCurve {
    /// What the names of the step's metrics start with: its phase, and its name if it has one.
    pub step: String,
    /// The values of the matrix's other variables.
    pub case: Case,
    pub arm: String,
    /// The metrics that have an objective.
    pub objectives: Vec<String>,
    /// The `attainment`, in percent, that the median run must reach. Null without objectives.
    pub target_attainment: Option<f64>,
    /// The highest rate, in requests per second, that keeps the objectives as all lower ones do.
    /// Null if the lowest does not keep them, or if there are none.
    pub highest_rate: Option<f64>,
    /// In ascending order of their rates.
    pub points: Vec<LoadPoint>,
    /// The cases in which no arm has a usable run, so that even their rate is not known.
    pub unmeasured: Vec<Case>,
}

/// One rate of a load curve.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LoadPoint {
    pub case: Case,
    /// The requests that were offered per second.
    pub rate: f64,
    /// Whether the median run reached the target, and no run failed. Null without objectives.
    pub keeps_objectives: Option<bool>,
}

/// The result of one gate for one metric, case and arm.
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
    /// Why the gate is inconclusive, or else null.
    pub cause: Option<InconclusiveCause>,
    /// What would decide an inconclusive gate, or else null.
    pub advice: Option<&'static str>,
    /// For a gate that passed, the IDs of the arm's runs that were far worse than the baseline's
    /// worst run.
    pub outliers: Vec<String>,
    /// For an inconclusive gate that more runs could decide, an estimate of the total number of
    /// runs per arm that it needs.
    pub runs_needed: Option<u32>,
}

impl GateResult {
    /// Replaces the reason, and all that follows from it.
    pub fn with_reason(self, reason: GateReason) -> Self {
        Self {
            outcome: reason.outcome(),
            cause: reason.cause(),
            advice: reason.advice(),
            runs_needed: reason.runs_needed(),
            reason,
            ..self
        }
    }
}

/// Something that the results do not cover, and the reason why.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Gap {
    #[serde(rename = "what", serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub subject: GapSubject,
    #[serde(rename = "why", serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub reason: GapReason,
}
