//! The top-level table of a manifest, and the arms and cases that follow from it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::app::{Attach, Launch, Service};
use super::artifact::{Artifact, Input};
use super::bound::Bound;
use super::build::{Build, Profiler};
use super::check::{Check, GuardStep};
use super::derived::Derived;
use super::gate::Gate;
use super::home_file::HomeFile;
use super::layer_keys::add_layer_keys;
use super::notes::Notes;
use super::phase::Phase;
use super::placement::Placement;
use super::preflight::Preflight;
use super::protocol::Protocol;
use super::requirement::Requirement;
use super::suite::Suite;
use crate::collect::Collector;
use crate::results::Case;
use crate::step::Step;
use crate::template::PathTemplate;

/// The name of the baseline arm, unless the `baseline` key gives another.
pub const BASELINE: &str = "baseline";
/// The name of the arm that `protocol.control` adds.
pub const CONTROL: &str = "control";
/// The most runs that one scenario may have.
pub const MAX_RUNS: usize = 10_000;

// A new field also needs a variant of `manifest::top_level_keys::Section`; a unit test there checks this.
/// The top-level keys of a manifest. A scenario describes what to run, what to measure, and how to
/// judge the results.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(title = "runner scenario", transform = add_layer_keys)]
pub struct Scenario {
    /// The name of the scenario. It is the title of the report, and part of the default name of the
    /// results folder.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The purpose of the scenario, which is shown at the top of the report.
    pub description: Option<String>,
    /// Free text, which is copied into the report.
    #[serde(default)]
    pub notes: Notes,
    /// Things that this scenario does not measure. The report lists them, so that readers know its
    /// limits.
    #[serde(default)]
    pub not_covered: Vec<String>,
    /// A sentence that says what the scenario disrupts, such as a production server. If it is set,
    /// `apply` runs only with `--allow-disruptive`.
    pub disruptive: Option<String>,
    /// The programs, files and operating systems that the scenario needs.
    #[serde(default)]
    pub requires: Vec<Requirement>,
    /// Variables that templates can read as `vars.NAME`. Their values are inserted literally, and
    /// are not templates themselves.
    #[serde(default)]
    pub vars: IndexMap<String, Value>,
    /// The names of environment variables whose values are redacted from every log, stored file and
    /// report. Templates can read them as `env.NAME`.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// Variables that each have a list of values. Every combination of the values is one case, and
    /// the arms are compared within each case. Templates can read the current value as `case.NAME`
    /// or `vars.NAME`.
    #[serde(default)]
    #[schemars(extend("additionalProperties" = {
        "type": "array", "minItems": 1, "uniqueItems": true, "items": {"type": ["string", "number", "boolean"]}
    }))]
    pub matrix: IndexMap<String, Vec<Value>>,
    /// Data that the scenario reads, such as models and audio samples. Each input's hash is
    /// recorded with the results. Templates can read `inputs.NAME.path`, `inputs.NAME.size` and,
    /// for a WAV file, `inputs.NAME.duration` in seconds.
    #[serde(default)]
    pub inputs: IndexMap<String, Input>,
    /// The builds or settings to compare. Each entry is one arm of the comparison.
    #[serde(default)]
    pub artifacts: IndexMap<String, Artifact>,
    /// How to build the arms that have a `rev`, or no `path`. `apply --against` and `bisect` need it.
    pub build: Option<Build>,
    /// The name of the arm that the other arms are compared with.
    #[schemars(extend("default" = BASELINE))]
    pub baseline: Option<String>,
    /// A history folder to compare the results with, instead of running the baseline arm. This has
    /// the same effect as `--baseline`.
    pub history: Option<PathTemplate>,
    /// Files to create in each run's fresh home directory. Each key is a path relative to that
    /// directory.
    #[serde(default)]
    pub files: IndexMap<String, HomeFile>,
    /// Helper programs that are not measured, such as a display server. They are started for each
    /// run, in the order in which they are written.
    #[serde(default)]
    pub services: IndexMap<String, Service>,
    /// Steps that are performed in each run before the app is launched.
    #[serde(default)]
    pub prepare: Vec<Step>,
    /// The program to launch and measure, which these descriptions call the app.
    pub launch: Option<Launch>,
    /// A process that is already running, to measure instead of launching one. `runner` never sends
    /// it a signal.
    pub attach: Option<Attach>,
    /// Steps that are performed after the app is ready, and before the warm-up.
    #[serde(default)]
    pub setup: Vec<Step>,
    /// The measured windows of a run, in order. A phase's name is the prefix of its metrics, as in
    /// `idle.cpu`.
    #[serde(default)]
    pub phases: Vec<Phase>,
    /// Steps that are performed at the end of every run, even after a failure or an interruption.
    /// Every step is attempted, even if an earlier one failed. Processes that these steps start
    /// keep running after `runner` exits.
    #[serde(default)]
    pub teardown: Vec<Step>,
    /// How long each run is measured, how many runs there are, and in which order the arms run.
    #[serde(default)]
    pub protocol: Protocol,
    /// The app's CPU affinity and NUMA memory policy. Templates can read the result from
    /// `placement`, as in `placement.threads`.
    pub placement: Option<Placement>,
    /// Conditions that the host must meet before each round, such as a low CPU load.
    #[serde(default)]
    pub preflight: Preflight,
    /// The sources of metrics. A scenario with `launch` or `attach` also gets a `process` collector,
    /// unless it has one.
    #[serde(default)]
    pub collectors: IndexMap<String, Collector>,
    /// Metrics that are calculated from other metrics. They are calculated in order, so one can use
    /// those before it.
    #[serde(default)]
    pub derived: IndexMap<String, Derived>,
    /// The metrics to show in the report's main table, in addition to the gated ones. By default,
    /// each collector chooses its most important metrics.
    #[serde(default)]
    pub headline: Vec<String>,
    /// Conditions on the surroundings, written as steps that must succeed throughout the measured
    /// windows. If one fails, the run is excluded and repeated, up to `protocol.replacements`
    /// times.
    #[serde(default)]
    pub guards: IndexMap<String, GuardStep>,
    /// Conditions that show that the app works. Each is a step that must succeed, or limits that a
    /// metric must stay within. If one is not met, the run fails.
    #[serde(default)]
    pub checks: IndexMap<String, Check>,
    /// Limits on metrics. They decide whether the outcome is pass, fail or inconclusive, and so set
    /// the exit code.
    #[serde(default)]
    pub gates: IndexMap<String, Gate>,
    /// The profiler for `runner explain`, if it is not to use `perf` on Linux or `sample` on macOS.
    pub profiler: Option<Profiler>,
    /// Makes this file a suite instead of a scenario. A suite runs several scenarios, writes one
    /// report, and says whether the results meet its minimums for publication.
    pub suite: Option<Suite>,
}

impl Scenario {
    /// Reads the text that `Manifest::resolved` wrote, without validating it again.
    pub fn from_resolved(text: &str) -> anyhow::Result<Self> {
        Ok(toml::from_str::<Self>(text)?.with_implied_defaults())
    }

    /// Adds what a manifest may leave out: a single arm, and a `process` collector for its app.
    pub(crate) fn with_implied_defaults(mut self) -> Self {
        if self.artifacts.is_empty() {
            let arm = self.baseline.as_deref().unwrap_or(BASELINE);
            self.artifacts.insert(arm.into(), Artifact::default());
        }
        if self.collectors.is_empty() && self.has_app() {
            self.collectors
                .insert("process".into(), Collector::default());
        }
        self
    }

    /// Whether there is a process to measure, either launched or attached to.
    pub fn has_app(&self) -> bool {
        self.launch.is_some() || self.attach.is_some()
    }

    /// Whether some arm runs in a container.
    pub fn has_images(&self) -> bool {
        let mut artifacts = self.artifacts.values();
        artifacts.any(|artifact| artifact.image.is_some())
    }

    /// Whether a run is measured from launch to exit, rather than in windows.
    pub fn runs_to_exit(&self) -> bool {
        self.phases.is_empty() && self.protocol.steady.is_none()
    }

    /// The name of the baseline arm. A scenario's only arm is its baseline, whatever its name.
    pub fn baseline(&self) -> &str {
        if let Some(name) = &self.baseline {
            return name;
        }
        match self.artifacts.first() {
            Some((only_arm, _)) if self.artifacts.len() == 1 => only_arm,
            _ => BASELINE,
        }
    }

    /// The arms that gates compare with the baseline.
    pub fn candidates(&self) -> impl Iterator<Item = &str> {
        self.artifacts
            .keys()
            .map(String::as_str)
            .filter(|arm| *arm != self.baseline())
    }

    /// The arm that runs the baseline a second time in each round, if the protocol asks for one.
    pub fn control(&self) -> Option<&str> {
        self.protocol.control.then_some(CONTROL)
    }

    /// The names of all arms: the baseline, then the candidates, then the control.
    pub fn arms(&self) -> Vec<&str> {
        std::iter::once(self.baseline())
            .chain(self.candidates())
            .chain(self.control())
            .collect()
    }

    /// The number of rounds that are run if no gate is decided earlier, and time does not run out.
    pub fn max_rounds(&self) -> u32 {
        let named_rounds = self.protocol.named_rounds();
        if !self.protocol.is_open_ended() {
            return named_rounds;
        }
        let case_count: usize = self.matrix.values().map(Vec::len).product();
        let runs_per_round = (case_count * self.arms().len()).max(1);
        named_rounds.max((MAX_RUNS / runs_per_round) as u32)
    }

    /// Every combination of the matrix's values, with the last variable changing fastest. A
    /// scenario without a matrix has one empty case.
    pub fn cases(&self) -> Vec<Case> {
        let count = self.matrix.values().map(Vec::len).product();
        (0..count).map(|index| self.case_at(index, count)).collect()
    }

    /// The case at `index` among all `count` cases.
    fn case_at(&self, index: usize, count: usize) -> Case {
        let mut case = Case::default();
        // This many cases in a row have the same value of the variable.
        let mut stride = count;
        for (variable, values) in &self.matrix {
            stride /= values.len();
            let value = &values[index / stride % values.len()];
            case.0.insert(variable.clone(), value.clone());
        }
        case
    }

    /// The checks that are steps, with their names.
    pub fn step_checks(&self) -> impl Iterator<Item = (&String, &GuardStep)> {
        self.checks.iter().filter_map(|(name, check)| match check {
            Check::Step(step) => Some((name, step.as_ref())),
            Check::Bound(_) => None,
        })
    }

    /// The checks that bound a metric, each as the check's name, the metric's name and the bound.
    pub fn bound_checks(&self) -> impl Iterator<Item = (&String, &str, &Bound)> {
        self.checks.iter().filter_map(|(name, check)| match check {
            Check::Bound(check) => {
                Some((name, check.metric.as_deref().unwrap_or(name), &check.bound))
            }
            Check::Step(_) => None,
        })
    }
}
