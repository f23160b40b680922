//! The record of one run: a line of `runs.jsonl`.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PowerSource, Readings};
use crate::template::scalar_text;

/// One combination of the matrix's variables. Empty without a matrix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Case(pub serde_json::Map<String, serde_json::Value>);

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<_> = self
            .0
            .iter()
            .map(|(name, value)| {
                if name == "case" {
                    scalar_text(value)
                } else {
                    format!("{name}={}", scalar_text(value))
                }
            })
            .collect();
        f.write_str(&pairs.join(", "))
    }
}

impl Case {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `subject`, followed by this case where there is one.
    pub fn qualify(&self, subject: &str) -> String {
        if self.0.is_empty() {
            subject.into()
        } else {
            format!("{subject} ({self})")
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// The only status whose values count.
    Ok,
    /// The app is broken.
    Failed,
    /// The measurement is invalid.
    Excluded,
    /// This host lacks something that the case requires.
    Skipped,
    Interrupted,
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunRecord {
    /// Names the run's folder under `runs/`.
    pub id: String,
    pub arm: String,
    pub case: Case,
    /// The round, from 1. A replacement bears the number of the run that it replaces.
    pub repetition: u32,
    pub status: RunStatus,
    /// Why the status is not `ok`.
    pub reason: Option<String>,
    #[schemars(with = "Option<String>")]
    pub started: Option<jiff::Timestamp>,
    /// The host's one-minute load average at the start.
    pub load: Option<f64>,
    pub power: PowerSource,
    /// The CPUs and memory nodes that the app was given, as the kernel told them back.
    pub placement: Option<String>,
    /// The earlier runs of an unfinished round that no longer count, because this run began it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<String>,
    #[serde(flatten)]
    pub readings: Readings,
    #[serde(default)]
    pub windows: Vec<WindowRecord>,
    /// When each warm-up began and ended, on the clock of the windows.
    #[serde(default)]
    pub warmups: Vec<[f64; 2]>,
    #[serde(default)]
    pub optional_steps: Vec<OptionalStep>,
    #[serde(default)]
    pub fits: Vec<FitRecord>,
    /// The expression of each threshold, with this run's values in it.
    #[serde(default)]
    pub workings: IndexMap<String, String>,
    /// What a reader should know although it did not change the status.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl RunRecord {
    pub fn new(id: String, arm: &str, case: Case, repetition: u32, status: RunStatus) -> Self {
        Self {
            id,
            arm: arm.into(),
            case,
            repetition,
            status,
            reason: None,
            started: None,
            load: None,
            power: PowerSource::Unknown,
            placement: None,
            supersedes: Vec::new(),
            readings: Readings::default(),
            windows: Vec::new(),
            warmups: Vec::new(),
            optional_steps: Vec::new(),
            fits: Vec::new(),
            workings: IndexMap::new(),
            notes: Vec::new(),
        }
    }
}

/// One measured window of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WindowRecord {
    pub phase: Option<String>,
    /// When it opened, in seconds on the host's monotonic clock, as are the times in `samples.jsonl`.
    pub opened: f64,
    pub seconds: f64,
    /// What measuring cost: the runner and the app's keeper, in % of one core.
    pub runner_cpu: f64,
    /// The tree by executable. The row without a name is the CPU that no named process accounts for.
    pub processes: Vec<ProcessRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessRow {
    pub name: Option<String>,
    /// The groups that these processes belong to.
    pub groups: Vec<String>,
    /// `cpu`, `wakeups`, `rss`, `footprint` and `processes`, in the units of those metrics.
    #[serde(flatten)]
    pub readings: Readings,
}

impl ProcessRow {
    pub const METRICS: [&str; 5] = ["processes", "cpu", "footprint", "rss", "wakeups"];
}

/// A straight line through one run's single values. Intervals are at 95%.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FitRecord {
    pub name: String,
    /// The metrics on the two axes.
    pub x: String,
    pub y: String,
    pub fixed: f64,
    pub fixed_interval: [f64; 2],
    pub per_unit: f64,
    pub per_unit_interval: [f64; 2],
    pub points: Vec<[f64; 2]>,
}

/// How often an optional step ended in one way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OptionalStep {
    pub step: String,
    pub phase: Option<String>,
    pub outcome: StepOutcome,
    pub count: u32,
    /// The mean time that it took.
    pub seconds: f64,
    /// What went wrong the first time.
    pub why: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Ok,
    Failed,
    TimedOut,
}
