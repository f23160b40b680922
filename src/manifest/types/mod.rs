//! The manifest's types. A field's doc comment is its description in the schema.

mod app;
mod derived;
mod gate;
mod host;
mod material;
mod phase;
mod protocol;
mod suite;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::app::{Attach, Launch, Service};
pub use self::derived::Derived;
pub use self::gate::{
    Bound, Check, Gate, Gates, GuardStep, Tolerance, gated_comparisons, gates_on,
};
pub use self::host::{Placement, Preflight};
pub use self::material::{Artifact, HomeFile, Input, Notes, Requirement};
pub use self::phase::{Phase, PhasePlan};
pub use self::protocol::{Protocol, RunOrder};
pub use self::suite::{Minimums, Suite};
use super::node::{KeyPath, key_path};
use crate::collect::Collector;
use crate::results::Case;
use crate::step::Step;
use crate::template::PathTemplate;

pub const BASELINE: &str = "baseline";
pub const CONTROL: &str = "control";

/// What to run, what to measure, and how to judge it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(title = "runner scenario", transform = super::schema::add_layer_keys)]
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

/// Where in a run a step stands.
#[derive(Clone, Copy)]
pub enum StepPosition<'a> {
    /// The `ready` of the service with this index.
    Service(usize),
    Prepare,
    /// The app's `ready`, and `setup`.
    Setup,
    Before(&'a Phase),
    In(&'a Phase),
    /// A guard or a check.
    GuardOrCheck,
    Teardown,
}

impl Scenario {
    /// Fills in what is implied.
    pub(super) fn completed(mut self) -> Self {
        if self.artifacts.is_empty() {
            self.artifacts.insert(
                self.baseline.clone().unwrap_or(BASELINE.into()),
                Artifact::default(),
            );
        }
        if self.collectors.is_empty() && self.has_app() {
            self.collectors
                .insert("process".into(), Collector::default());
        }
        self
    }

    pub fn has_app(&self) -> bool {
        self.launch.is_some() || self.attach.is_some()
    }

    /// Whether a run is measured from launch to exit.
    pub fn runs_to_exit(&self) -> bool {
        self.phases.is_empty() && self.protocol.steady.is_none()
    }

    pub fn baseline(&self) -> &str {
        let only = self
            .artifacts
            .first()
            .filter(|_| self.artifacts.len() == 1)
            .map(|(name, _)| name);
        self.baseline
            .as_ref()
            .or(only)
            .map_or(BASELINE, String::as_str)
    }

    /// The arms that gates judge.
    pub fn candidates(&self) -> impl Iterator<Item = &str> {
        self.artifacts
            .keys()
            .map(String::as_str)
            .filter(|arm| *arm != self.baseline())
    }

    /// The arm that is the baseline once more.
    pub fn control(&self) -> Option<&str> {
        self.protocol.control.then_some(CONTROL)
    }

    /// The baseline first, and the control last.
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

    pub fn cases(&self) -> Vec<Case> {
        if let Some(cases) = &self.given_cases {
            return cases.clone();
        }
        self.matrix
            .iter()
            .fold(vec![Case::default()], |cases, (name, values)| {
                let with = |case: &Case, value: &Value| {
                    Case(
                        case.0
                            .clone()
                            .into_iter()
                            .chain([(name.clone(), value.clone())])
                            .collect(),
                    )
                };
                cases
                    .iter()
                    .flat_map(|case| values.iter().map(move |value| with(case, value)))
                    .collect()
            })
    }

    /// Every step, with where it is written and where it stands.
    pub fn steps(&self) -> Vec<(KeyPath, &Step, StepPosition<'_>)> {
        fn list<'a>(
            at: KeyPath,
            steps: &'a [Step],
            place: StepPosition<'a>,
        ) -> impl Iterator<Item = (KeyPath, &'a Step, StepPosition<'a>)> {
            steps
                .iter()
                .enumerate()
                .map(move |(index, step)| (at.join(index), step, place))
        }
        let mut all = Vec::new();
        for (index, (name, service)) in self.services.iter().enumerate() {
            all.extend(service.launch.ready.iter().map(|ready| {
                (
                    key_path!["services", name, "ready"],
                    ready,
                    StepPosition::Service(index),
                )
            }));
        }
        all.extend(list(
            key_path!["prepare"],
            &self.prepare,
            StepPosition::Prepare,
        ));
        all.extend(
            self.launch
                .iter()
                .flat_map(|launch| &launch.ready)
                .map(|ready| (key_path!["launch", "ready"], ready, StepPosition::Setup)),
        );
        all.extend(list(key_path!["setup"], &self.setup, StepPosition::Setup));
        for (index, phase) in self.phases.iter().enumerate() {
            all.extend(list(
                key_path!["phases", index, "before"],
                &phase.before,
                StepPosition::Before(phase),
            ));
            all.extend(list(
                key_path!["phases", index, "steps"],
                &phase.steps,
                StepPosition::In(phase),
            ));
        }
        all.extend(self.guards.iter().map(|(name, guard)| {
            (
                key_path!["guards", name],
                &guard.step,
                StepPosition::GuardOrCheck,
            )
        }));
        all.extend(self.step_checks().map(|(name, check)| {
            (
                key_path!["checks", name],
                &check.step,
                StepPosition::GuardOrCheck,
            )
        }));
        all.extend(list(
            key_path!["teardown"],
            &self.teardown,
            StepPosition::Teardown,
        ));
        all
    }

    pub fn step_checks(&self) -> impl Iterator<Item = (&String, &GuardStep)> {
        self.checks.iter().filter_map(|(name, check)| {
            if let Check::Step(watch) = check {
                Some((name, &**watch))
            } else {
                None
            }
        })
    }

    /// Each with the name of its metric.
    pub fn bound_checks(&self) -> impl Iterator<Item = (&String, &str, &Bound)> {
        self.checks.iter().filter_map(|(name, check)| match check {
            Check::Bound(check) => {
                Some((name, check.metric.as_deref().unwrap_or(name), &check.bound))
            }
            Check::Step(_) => None,
        })
    }
}
