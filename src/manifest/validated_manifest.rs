//! [`Manifest`]: a scenario or a suite that has been loaded and validated.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::arm_case::{ArmCase, base_scope};
use super::checks;
use super::default_collector::{DEFAULT_COLLECTOR, DefaultCollector};
use super::dry_run;
use super::expansion_cost::pay_for_expansion;
use super::key_path::{KeyPath, key_path};
use super::loading::{Diagnostic, InvalidManifest, Layers, Node, Overrides, SourceText};
use super::metric_catalog::MetricCatalog;
use super::problem::Problem;
use super::rate_gates::VariableWindows;
use super::relative_paths::rebase_paths;
use super::schema::SCHEMA;
use super::typed_strings::{TypedString, port_names};
use super::types::Scenario;
use crate::platform::Capabilities;
use crate::results::{Host, Metric};
use crate::template::{Scope, budget, secret};

/// A scenario that has passed every check that can be made without running anything.
pub struct Manifest {
    pub scenario: Scenario,
    /// Every arm in every case. A suite has none.
    pub arm_cases: Vec<ArmCase>,
    /// The names of the free ports that each run needs.
    pub ports: Vec<String>,
    /// The profile that was applied.
    pub profile: Option<String>,
    pub(super) layers: Layers,
}

/// Why a manifest is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum LoadPurpose {
    /// To run it. Templates can read the environment, and its `secrets` are redacted from now on.
    Run,
    /// Only to inspect it. The environment is not read, so none of it can end up in a message.
    Check,
}

impl Manifest {
    /// Reads, merges and validates the manifest at `path`. If it has mistakes, the error can be
    /// downcast to [`InvalidManifest`].
    pub fn load(
        path: &Path,
        overrides: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Result<Self> {
        budget::within(|| {
            let mut layers = Layers::read(path, overrides, &SCHEMA)?;
            if DefaultCollector::of(&layers.root.to_json()) == DefaultCollector::Added {
                layers.merge_option("the default collector", DEFAULT_COLLECTOR.into())?;
            }
            Self::from_layers(layers, overrides, host, purpose)
        })
    }

    /// This manifest with the keys and values of `--set` options, for a run on this host.
    pub fn with_values(mut self, values: &[(String, String)]) -> Result<Self> {
        if values.is_empty() {
            return Ok(self);
        }
        self.layers.set_values(values)?;
        let overrides = Overrides {
            profile: self.profile,
            ..Overrides::default()
        };
        Self::from_layers(
            self.layers,
            &overrides,
            &crate::platform::host_info(),
            LoadPurpose::Run,
        )
    }

    /// Loads the text that [`Self::resolved`] returned, with its relative paths starting at `dir`.
    pub fn reload(
        resolved: &str,
        dir: &Path,
        overrides: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Result<Self> {
        let source = SourceText {
            name: "scenario.toml".into(),
            text: resolved.into(),
            dir: dir.into(),
        };
        Self::from_layers(Layers::from_source(source)?, overrides, host, purpose)
    }

    fn from_layers(
        mut layers: Layers,
        overrides: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Result<Self> {
        // This comes first, so that secrets are redacted from the errors below too.
        if purpose == LoadPurpose::Run {
            register_secrets(&layers.root);
        }
        let mut mistakes = InvalidManifest::default();
        let Some(mut strings) = checks::check_and_repair_syntax(&mut layers, &mut mistakes)? else {
            return Err(mistakes.into());
        };
        rebase_paths(&mut layers, &mut strings);
        let scenario = Scenario::deserialize(layers.root.to_json())
            .with_context(|| format!("cannot use {}", layers.main_source().name))?;

        if purpose == LoadPurpose::Run {
            for variable in scenario.secret_variables() {
                secret::register(variable);
            }
        }

        let mut manifest = Self {
            scenario: scenario.with_implied_defaults(),
            arm_cases: Vec::new(),
            ports: port_names(&strings),
            profile: overrides.profile.clone(),
            layers,
        };
        let problems = match &manifest.scenario.suite {
            Some(suite) => checks::check_suite(suite, &manifest.layers.root),
            None => manifest.expand_and_check(&strings, overrides, host, purpose),
        };
        mistakes.add(&manifest.layers.sources, &manifest.layers.root, &problems);
        mistakes.into_result()?;
        Ok(manifest)
    }

    /// Fills in `arm_cases`, and returns the scenario's problems that the schema cannot detect.
    fn expand_and_check(
        &mut self,
        strings: &[TypedString],
        overrides: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Vec<Problem> {
        let scenario = &self.scenario;
        // A huge matrix is refused before its cases are listed.
        if let Err(problem) = checks::check_run_count(scenario) {
            return vec![problem];
        }
        if let Err(exceeded) = pay_for_expansion(&self.layers.root, scenario, self.ports.len()) {
            return vec![Problem::new(KeyPath::default(), exceeded)];
        }
        let mut problems = checks::check_structure(scenario);

        let hide_env = purpose == LoadPurpose::Check;
        let scope = base_scope(Scope::new(self.dir(), hide_env), scenario, host);
        match ArmCase::expand_all(scenario, &scope, host) {
            Ok(arm_cases) => self.arm_cases = arm_cases,
            Err(problem) => problems.push(problem),
        }

        // `--against` and `bisect` give a scenario that has a `build` its second arm.
        let awaits_second_arm = scenario.build.is_some() && scenario.candidates().next().is_none();
        let is_baseline_elsewhere = overrides.stored_baseline || scenario.history.is_some();
        let baseline =
            if is_baseline_elsewhere || (awaits_second_arm && purpose == LoadPurpose::Check) {
                checks::BaselineOrigin::StoredResults
            } else {
                checks::BaselineOrigin::Arm
            };
        problems.extend(checks::check_metrics(scenario, &self.arm_cases, baseline));
        problems.extend(checks::check_together(
            &self.layers.root,
            scenario,
            &self.arm_cases,
            &self.ports,
        ));
        problems.extend(dry_run::check_templates(
            scenario,
            strings,
            &self.arm_cases,
            &self.ports,
        ));
        problems
    }

    /// The names of the profiles in a file and in those that it extends. A file that cannot be read
    /// has none.
    pub fn profiles(path: &Path) -> Vec<String> {
        Layers::read(path, &Overrides::default(), &SCHEMA)
            .map(|layers| layers.profiles)
            .unwrap_or_default()
    }

    /// Underlines problems that were found after loading, such as a program that this host lacks.
    /// `Ok` if there are none.
    pub fn fail_on_problems(&self, problems: Vec<Problem>) -> Result<(), InvalidManifest> {
        self.layers.fail_on_problems(&problems)
    }

    /// The folder at which the manifest's relative paths start.
    pub fn dir(&self) -> &Path {
        self.layers.dir()
    }

    /// The merged layers as one TOML text, which [`Scenario::from_resolved`] reads.
    pub fn resolved(&self) -> Result<String> {
        Ok(toml::to_string(&self.layers.root.to_json())?)
    }

    /// The metrics that the scenario produces, in the order of the report. Call this on a suite's
    /// members, not on the suite: it needs at least one arm case.
    pub fn metrics(&self, capabilities: Option<&Capabilities>) -> Vec<Metric> {
        let scope = &self.arm_cases[0].scope;
        MetricCatalog::build(&self.scenario, capabilities, scope).metrics()
    }

    /// What is valid in the scenario, but unlikely to do what its author wants. A suite has none.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        if self.arm_cases.is_empty() {
            return Vec::new();
        }
        let windows = VariableWindows::of_scenario(&self.scenario);
        let mut warnings = Vec::new();
        for rate_gate in windows.rate_gates(&self.scenario.gates, &self.metrics(None)) {
            let problem = Problem::in_key(key_path!["gates", &rate_gate.gate], &rate_gate);
            warnings.push(self.layers.warn(&problem));
        }
        if let DefaultCollector::NameTaken(name) = DefaultCollector::of(&self.layers.root.to_json())
        {
            let message = format!(
                "the app's CPU and memory are not measured, because the `process` collector needs \
                the name `{name}`; give that another name to have them measured"
            );
            warnings.push(
                self.layers
                    .warn(&Problem::in_key(key_path!["collectors"], message)),
            );
        }
        warnings
    }

    /// The scope of `arm_case`, with placeholders for the values that only a run knows.
    pub fn dry_run_scope(&self, arm_case: &ArmCase) -> Scope {
        dry_run::placeholder_scope(&self.scenario, arm_case, &self.ports)
    }
}

/// Has the values of the environment variables that `secrets` names redacted from all output.
fn register_secrets(root: &Node) {
    let Some(secrets) = root.get("secrets") else {
        return;
    };
    for (_, entry) in secrets.children() {
        if let Some(variable) = entry.as_str() {
            secret::register(variable);
        }
    }
}
