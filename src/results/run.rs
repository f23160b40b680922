//! The record of one run: a line of `runs.jsonl`.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::host::PowerSource;
use super::reading::Readings;
use crate::units::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// The run is usable. Only the values of such runs count.
    Ok,
    /// The app did not work: it crashed, or a step or a check failed.
    Failed,
    /// The measurement is invalid, for example because a guard broke.
    Excluded,
    /// This host lacks something that the case requires.
    Skipped,
    /// The run was stopped, or its round was run again by `--resume`.
    Interrupted,
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunRecord {
    /// The name of the run's folder under `runs/`.
    pub id: String,
    pub arm: String,
    pub case: Case,
    /// The round, counted from 1. A replacement run has the round of the run that it replaces.
    pub repetition: u32,
    pub status: RunStatus,
    /// Why the status is not `ok`.
    pub reason: Option<String>,
    #[schemars(with = "Option<String>")]
    pub started: Option<jiff::Timestamp>,
    /// The host's one-minute load average at the start.
    pub load: Option<f64>,
    pub power: PowerSource,
    /// The app's CPU affinity and NUMA nodes, as read back from the kernel.
    pub placement: Option<String>,
    /// The app's exit code, if it is not 0 and `launch.exit_codes` accepts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The ids of earlier runs that no longer count, because this run restarted their unfinished round.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<String>,
    /// The state of `protocol.budget` when the run ended, if the scenario has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetUse>,
    #[serde(flatten)]
    pub readings: Readings,
    /// The units of the metrics whose unit only their source could tell. They replace the declared
    /// ones.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub units: IndexMap<String, Unit>,
    #[serde(default)]
    pub windows: Vec<WindowRecord>,
    /// The start and end of each warm-up, in seconds on the host's monotonic clock.
    #[serde(default)]
    pub warmups: Vec<[f64; 2]>,
    #[serde(default)]
    pub optional_steps: Vec<OptionalStep>,
    #[serde(default)]
    pub fits: Vec<FitRecord>,
    /// The expression of each derived threshold, with this run's values substituted.
    #[serde(default)]
    pub workings: IndexMap<String, String>,
    /// Remarks on the run that did not change its status.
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
            exit_code: None,
            supersedes: Vec::new(),
            budget: None,
            readings: Readings::default(),
            units: IndexMap::new(),
            windows: Vec::new(),
            warmups: Vec::new(),
            optional_steps: Vec::new(),
            fits: Vec::new(),
            workings: IndexMap::new(),
            notes: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BudgetUse {
    /// The seconds that all rounds have taken so far. A resumed `apply` counts on from here.
    pub spent: f64,
    /// Whether the budget leaves no time for another round after this run's.
    pub last_round: bool,
}

/// One measured window of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WindowRecord {
    pub phase: Option<String>,
    /// When it opened, in seconds on the host's monotonic clock, as are the times in `samples.jsonl`.
    pub opened: f64,
    pub seconds: f64,
    /// The overhead of measuring: the CPU use of the runner and the app's keeper, in % of one core.
    pub runner_cpu: f64,
    /// The process tree, with a row for each executable and role. A row without a name holds the CPU time
    /// that could not be attributed to a named process.
    pub processes: Vec<ProcessRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessRow {
    pub name: Option<String>,
    /// What their command line says that they are, such as `worker.py scheduler`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The groups that these processes belong to.
    pub groups: Vec<String>,
    /// The usage of their threads, by name. It is empty if no thread but the main one was seen.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub threads: IndexMap<String, ThreadRow>,
    /// Their part of the tree's metrics of the same names.
    #[serde(flatten)]
    pub readings: Readings,
}

impl ProcessRow {
    /// The metrics that the rows add up to.
    pub const METRICS: [&str; 10] = [
        "processes",
        "cpu",
        "cpu_time",
        "private",
        "private.growth",
        "footprint",
        "footprint.isolated",
        "rss",
        "wakeups",
        "writes",
    ];

    /// The role, or else the name. `None` for the row of what could not be attributed.
    pub fn label(&self) -> Option<&str> {
        self.role.as_deref().or(self.name.as_deref())
    }
}

/// What the threads of one name used in the whole window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadRow {
    /// In seconds.
    pub cpu_time: f64,
    /// The number of wakeups.
    pub wakeups: u64,
}

impl ThreadRow {
    /// The name under which the first thread of a process is kept.
    pub const MAIN: &str = "(main)";
    /// The name under which threads are kept that have the name of their process.
    pub const UNNAMED: &str = "(unnamed)";
}

/// A linear regression on one run's individual values, with 95% confidence intervals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FitRecord {
    pub name: String,
    /// The metric on the horizontal axis.
    pub x: String,
    /// The metric on the vertical axis.
    pub y: String,
    /// The intercept.
    pub fixed: f64,
    pub fixed_interval: [f64; 2],
    /// The slope.
    pub per_unit: f64,
    pub per_unit_interval: [f64; 2],
    pub points: Vec<[f64; 2]>,
}

/// How often an optional step ended with one outcome.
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
