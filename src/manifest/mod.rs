//! The manifest: loading, merging and validating it, with every error located in its text.

mod canonical;
mod catalogue;
mod checks;
mod derivation;
mod diagnostic;
pub mod diff;
mod editor;
mod gates;
pub(crate) mod key_path;
mod layers;
mod ledger;
mod luggage;
mod node;
mod placing;
mod reading;
mod reference;
mod rehearsal;
mod schema;
mod setting;
mod suite;
mod texts;
mod types;
mod validate;

use std::path::Path;

use anyhow::{Context, Result, bail};
pub use canonical::{launch_changes, method_changes};
pub use derivation::{derived_constant, find_operand};
pub use diagnostic::{Diagnostic, InvalidManifest, Problem};
pub use editor::editor_schema;
pub use gates::GateOverrides;
use layers::Layers;
pub use layers::Overrides;
pub use ledger::{LEDGER_SCHEMA, Ledger, Lever, LeverStatus};
pub use node::KeyPath;
pub(crate) use node::key_path;
pub use reading::FileSource;
pub use reference::reference_page;
use schema::SCHEMA;
use serde::Deserialize;
pub use setting::{ArmCase, HashedPath};
pub use types::{
    Artifact, Attach, CONTROL, Gate, Gates, GuardStep, HomeFile, Launch, Minimums, Notes,
    PhasePlan, Preflight, Protocol, Requirement, RunOrder, Scenario, Service, StepPosition, Suite,
    Tolerance, gated_comparisons, gates_on,
};

use crate::platform::Capabilities;
use crate::results::{Host, Metric};
use crate::template::{Scope, secret};

/// A scenario that has passed every check that can be made without running anything.
pub struct Manifest {
    pub scenario: Scenario,
    /// Every arm in every case.
    pub arm_cases: Vec<ArmCase>,
    /// The names of the free ports that each run needs.
    pub ports: Vec<String>,
    pub profile: Option<String>,
    layers: Layers,
}

/// Why a manifest is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum LoadPurpose {
    Run,
    /// The environment is not read, so none of it can end up in a message.
    Check,
}

impl Manifest {
    pub fn load(
        path: &Path,
        overrides: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Result<Self> {
        Self::of(Layers::read(path, overrides)?, overrides, host, purpose)
    }

    /// From what [`resolved`](Self::resolved) gave, with its relative paths starting at `dir`.
    pub fn reload(
        resolved: &str,
        dir: &Path,
        overrides: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Result<Self> {
        let source = diagnostic::Source {
            name: "scenario.toml".into(),
            text: resolved.into(),
            dir: dir.into(),
        };
        Self::of(Layers::alone(source)?, overrides, host, purpose)
    }

    fn of(
        mut layers: Layers,
        overrides: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Result<Self> {
        let profile = overrides.profile.clone();
        let Layers { sources, root, .. } = &mut layers;
        if purpose == LoadPurpose::Run {
            root.get("secrets")
                .iter()
                .flat_map(|names| names.entries())
                .filter_map(|(_, name)| name.text())
                .for_each(secret::register);
        }
        let mut found = InvalidManifest::default();
        let Some(mut texts) = checks::form(sources, root, &mut found)? else {
            bail!(found)
        };
        let json = root.to_json();
        let scope = setting::base_scope(
            &json["name"],
            &sources[0].dir,
            host,
            purpose == LoadPurpose::Check,
        );

        texts::rebase_paths(root, &mut texts, sources);
        let scenario = Scenario::deserialize(root.to_json())
            .with_context(|| format!("cannot use {}", sources[0].name))?
            .with_implied_defaults();
        let (ports, mut settings) = (texts::port_names(&texts), Vec::new());
        let mut problems = Vec::from_iter(checks::size(&scenario));
        if let Some(suite) = &scenario.suite {
            problems = suite::check(suite, &json);
        } else if problems.is_empty() {
            problems = checks::structure(&scenario);
            settings = setting::all(&scenario, &scope, host)
                .map_err(|problem| problems.push(problem))
                .unwrap_or_default();
            problems.extend(checks::metrics(
                &scenario,
                &settings,
                overrides.stored_baseline || scenario.history.is_some(),
            ));
            // Every setting is likely to have the same mistakes, and finding each may take a while.
            let rehearsed = settings
                .iter()
                .map(|setting| rehearsal::check(&scenario, &texts, setting, &ports));
            problems.extend(rehearsed.filter(|own| !own.is_empty()).take(8).flatten());
        }
        found.add(sources, root, &problems);
        found.into_result()?;
        Ok(Self {
            scenario,
            arm_cases: settings,
            ports,
            profile,
            layers,
        })
    }

    /// The names of the profiles in a file and in what it extends.
    pub fn profiles(path: &Path) -> Vec<String> {
        Layers::read(path, &Overrides::default())
            .map(|layers| layers.profiles)
            .unwrap_or_default()
    }

    /// Underlines problems that only this host shows. `Ok` when there are none.
    pub fn fail_on_problems(&self, problems: Vec<Problem>) -> Result<(), InvalidManifest> {
        InvalidManifest::check(&self.layers.sources, &self.layers.root, problems)
    }

    /// Where its relative paths start.
    pub fn dir(&self) -> &Path {
        &self.layers.sources[0].dir
    }

    /// The merged layers as one manifest, which [`Scenario::from_resolved`] reads.
    pub fn resolved(&self) -> Result<String> {
        Ok(toml::to_string(&self.layers.root.to_json())?)
    }

    pub fn metrics(&self, capabilities: Option<&Capabilities>) -> Vec<Metric> {
        let (all, _) = catalogue::metrics(&self.scenario, capabilities, &self.arm_cases[0].scope);
        all.into_iter().map(|(_, metric)| metric).collect()
    }

    /// Each command and URL of `setting` by its place, with the names of what only a run knows.
    pub fn commands(&self, setting: &ArmCase) -> Vec<(String, Vec<String>)> {
        let ports: indexmap::IndexMap<_, _> = self
            .ports
            .iter()
            .map(|name| (name, format!("<ports.{name}>")))
            .collect();
        let run = serde_json::json!({"dir": "<run.dir>", "home": "<run.home>", "repetition": 1});
        let plain = self.dry_run_scope(setting);
        let named = rehearsal::commands(
            &self.layers.root,
            &plain.clone().with("ports", ports).with("run", run),
        );
        // A template that calculates with a port cannot take its name.
        let all = rehearsal::commands(&self.layers.root, &plain).into_iter();
        all.map(|own| {
            named
                .iter()
                .find(|(place, _)| *place == own.0)
                .cloned()
                .unwrap_or(own)
        })
        .collect()
    }

    /// The scope of `setting`, with stand-ins for what only a run knows.
    pub fn dry_run_scope(&self, setting: &ArmCase) -> Scope {
        rehearsal::scope(&self.scenario, setting, &self.ports)
    }
}
