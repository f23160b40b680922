//! The top-level table of a manifest, and the arms and cases that follow from it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::app::{Attach, Launch, Service};
use super::artifact::{Artifact, Input};
use super::bound::Bound;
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

// A new field also needs a variant of `manifest::section::Section`; a unit test there checks this.
/// What to run, what to measure, and how to judge it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(title = "runner scenario", transform = add_layer_keys)]
pub struct Scenario {
    /// Names the results and heads the report.
    #[schemars(length(min = 1))]
    pub name: String,
    /// What the scenario is for, shown at the top of the report.
    pub description: Option<String>,
    /// Free text, copied into the report.
    #[serde(default)]
    pub notes: Notes,
    /// What this scenario does not show, listed in the report.
    #[serde(default)]
    pub not_covered: Vec<String>,
    /// A sentence on what this scenario disturbs. `apply` then needs `--allow-disruptive`.
    pub disruptive: Option<String>,
    /// What the host must have.
    #[serde(default)]
    pub requires: Vec<Requirement>,
    /// Values for templates, as `vars.NAME`. They are put in as they are, and are not templates themselves.
    #[serde(default)]
    pub vars: IndexMap<String, Value>,
    /// Environment variables whose values are replaced in every log, stored file and report. Templates have
    /// them as `env.NAME`.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// Variables whose combinations are cases, as `case.NAME` and `vars.NAME`. Arms are compared within each case.
    #[serde(default)]
    #[schemars(extend("additionalProperties" = {
        "type": "array", "minItems": 1, "uniqueItems": true, "items": {"type": ["string", "number", "boolean"]}
    }))]
    pub matrix: IndexMap<String, Vec<Value>>,
    /// Models and samples, which are hashed. Templates have `inputs.NAME.path`, `.size` and, of a WAV file,
    /// `.duration` in seconds.
    #[serde(default)]
    pub inputs: IndexMap<String, Input>,
    /// The builds or settings to compare, an arm each.
    #[serde(default)]
    pub artifacts: IndexMap<String, Artifact>,
    /// The arm that the others are compared with.
    #[schemars(extend("default" = BASELINE))]
    pub baseline: Option<String>,
    /// A history that `apply` judges against in place of the baseline arm, as with `--baseline`.
    pub history: Option<PathTemplate>,
    /// What is put into each run's fresh home, by its path there.
    #[serde(default)]
    pub files: IndexMap<String, HomeFile>,
    /// Helpers that are not measured, started in order for each run.
    #[serde(default)]
    pub services: IndexMap<String, Service>,
    /// Steps before the launch.
    #[serde(default)]
    pub prepare: Vec<Step>,
    /// The program to measure.
    pub launch: Option<Launch>,
    /// In place of `launch`: a running process to watch. It is never signalled.
    pub attach: Option<Attach>,
    /// Steps after the app is ready.
    #[serde(default)]
    pub setup: Vec<Step>,
    /// Measured windows, in order. Each one's name starts the names of its metrics.
    #[serde(default)]
    pub phases: Vec<Phase>,
    /// Steps at the end of every run, whatever happened. Each is attempted, and what they start lives on.
    #[serde(default)]
    pub teardown: Vec<Step>,
    /// How long and how often to measure.
    #[serde(default)]
    pub protocol: Protocol,
    /// The CPUs and NUMA nodes that the app is given. Templates have the result as `placement`.
    pub placement: Option<Placement>,
    /// What must hold of the host before each round.
    #[serde(default)]
    pub preflight: Preflight,
    /// What to measure. Without any, an app gets a `process` collector.
    #[serde(default)]
    pub collectors: IndexMap<String, Collector>,
    /// Metrics worked out from others, in this order.
    #[serde(default)]
    pub derived: IndexMap<String, Derived>,
    /// The metrics of the report's main table, besides the gated ones. Each collector chooses unless this is given.
    #[serde(default)]
    pub headline: Vec<String>,
    /// Steps that must hold throughout the measured windows. Otherwise the run is excluded, and replaced.
    #[serde(default)]
    pub guards: IndexMap<String, GuardStep>,
    /// Steps, or bounds on a metric, that show that the app works. Otherwise the run has failed.
    #[serde(default)]
    pub checks: IndexMap<String, Check>,
    /// What decides the exit code.
    #[serde(default)]
    pub gates: IndexMap<String, Gate>,
    /// In place of a scenario: several scenarios, one report, and the minimums that a published claim needs.
    pub suite: Option<Suite>,
    /// In place of the matrix's, for results that are set side by side.
    #[serde(skip)]
    given_cases: Option<Vec<Case>>,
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

    /// Makes this a comparison of two arms, the baseline first, in these cases.
    pub fn set_sides(&mut self, sides: [(&str, Artifact); 2], cases: Vec<Case>) {
        (self.baseline, self.protocol.control, self.given_cases) =
            (Some(sides[0].0.into()), false, Some(cases));
        self.artifacts = sides
            .into_iter()
            .map(|(name, artifact)| (name.into(), artifact))
            .collect();
    }

    /// Every combination of the matrix's values, with the last variable changing fastest. A
    /// scenario without a matrix has one empty case.
    pub fn cases(&self) -> Vec<Case> {
        if let Some(cases) = &self.given_cases {
            return cases.clone();
        }
        let mut cases = vec![Case::default()];
        for (variable, values) in &self.matrix {
            cases = combine_cases(&cases, variable, values);
        }
        cases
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

/// Combines each of `cases` with each value of one more variable.
fn combine_cases(cases: &[Case], variable: &str, values: &[Value]) -> Vec<Case> {
    let mut combined = Vec::new();
    for case in cases {
        for value in values {
            let mut extended = case.clone();
            extended.0.insert(variable.into(), value.clone());
            combined.push(extended);
        }
    }
    combined
}
