//! `summary.json`. Values are in base units, and changes are fractions.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::manifest::Protocol;
use crate::results::{Aggregate, Case, Metric, Provenance, RunRecord, RunStatus};

/// What one `apply` found.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(title = "runner summary")]
pub struct Summary {
    /// The version of the results format.
    pub format: u32,
    pub scenario: String,
    pub outcome: Outcome,
    /// What decided the outcome.
    pub why: String,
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
    pub warnings: Vec<String>,
    pub not_covered: Vec<Gap>,
}

impl Summary {
    /// The number of rounds to go on to, if more rounds may decide what is undecided.
    pub fn next_look(&self, protocol: &Protocol) -> Option<u32> {
        let open = self.outcome == Outcome::Inconclusive
            && self.gates.iter().any(|gate| gate.runs_needed.is_some());
        let done = super::made_now(&self.runs, self.basis.is_some())
            .filter(|run| run.status != RunStatus::Interrupted)
            .map(|run| run.repetition)
            .max()
            .unwrap_or(0);
        protocol
            .looks()
            .into_iter()
            .find(|rounds| open && *rounds > done)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Basis {
    pub kind: BasisKind,
    /// Where it was found.
    pub source: String,
    /// What differs besides the build. With any, no regression gate is decided.
    pub mismatches: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BasisKind {
    History,
    Results,
    Imported,
}

pub fn schema<T: JsonSchema>() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft07().for_serialize();
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Same,
    Inconclusive,
}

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
    /// What stands for the arm.
    pub fn figure(&self, metric: &Metric) -> f64 {
        if metric.aggregate == Aggregate::Max {
            self.max
        } else {
            self.median
        }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Band {
    Inside,
    Outside,
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Drift {
    pub metric: String,
    pub case: Case,
    pub baseline: f64,
    pub control: f64,
    /// The values that are no further from the baseline than the control is, or than the tolerance.
    pub band: [f64; 2],
}

/// One gate on one metric, case and arm.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GateResult {
    pub name: String,
    pub metric: String,
    pub case: Case,
    pub arm: String,
    pub outcome: Outcome,
    pub why: String,
    /// Beside a pass: the ids of the arm's runs that were far beyond the baseline's worst.
    pub outliers: Vec<String>,
    /// Where more runs could decide it: about how many an arm, in all.
    pub runs_needed: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Gap {
    pub what: String,
    pub why: String,
}
