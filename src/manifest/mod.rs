//! The manifest: loading, merging and validating it, with every error located in its text.

mod canonical;
mod catalogue;
mod checks;
mod derivation;
mod diagnostic;
mod gates;
mod layers;
mod ledger;
mod node;
mod rehearsal;
mod schema;
mod setting;
mod suite;
mod texts;
mod types;
mod validate;

use std::path::Path;

use anyhow::{Context, Result};
pub use canonical::method_changes;
pub use derivation::{constant, operand};
pub use diagnostic::{Invalid, Problem};
pub use gates::Gates;
use layers::Layers;
pub use layers::Overrides;
pub use ledger::{LEDGER_SCHEMA, Ledger, Lever, LeverStatus};
pub use node::At;
pub(crate) use node::at;
pub use schema::SCHEMA;
use serde::Deserialize;
pub use setting::{Material, Setting};
pub use types::{
    Attach, CONTROL, Gate, HomeFile, Launch, Minimums, Notes, Order, PhasePlan, Place, Protocol, Requirement,
    Scenario, Service, Suite, Tolerance, Watch,
};

use crate::platform::Capabilities;
use crate::results::{Host, Metric};
use crate::template::Scope;

/// A scenario that has passed every check that can be made without running anything.
pub struct Manifest {
    pub scenario: Scenario,
    /// Every arm in every case.
    pub settings: Vec<Setting>,
    /// The names of the free ports that each run needs.
    pub ports: Vec<String>,
    pub profile: Option<String>,
    layers: Layers,
}

/// Why a manifest is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Run,
    /// The environment is not read, so none of it can end up in a message.
    Check,
}

impl Manifest {
    pub fn load(path: &Path, overrides: &Overrides, host: &Host, purpose: Purpose) -> Result<Self> {
        let (mut layers, profile) = (Layers::read(path, overrides)?, overrides.profile.clone());
        let Layers { sources, root, .. } = &mut layers;
        let json = root.to_json();
        let scope = setting::base_scope(&json["name"], &sources[0].dir, host, purpose == Purpose::Check);

        let mut problems = validate::against_schema(&json, &SCHEMA)?;
        let mut texts = texts::find(root);
        let constants = Scope::new(scope.dir(), true).with("vars", json.get("vars"));
        problems.extend(texts::render_constants(root, &mut texts, &constants));
        problems.extend(texts.iter().filter_map(texts::Text::check));
        Invalid::check(sources, root, problems)?;

        texts::rebase_paths(root, &mut texts, sources);
        let scenario = Scenario::deserialize(root.to_json())
            .with_context(|| format!("cannot use {}", path.display()))?
            .completed();
        if let Some(suite) = &scenario.suite {
            Invalid::check(sources, root, suite::check(suite, &json))?;
            return Ok(Self { scenario, settings: Vec::new(), ports: Vec::new(), profile, layers });
        }
        Invalid::check(sources, root, checks::size(&scenario).into_iter().collect())?;

        let ports = texts::port_names(&texts);
        let mut problems = checks::structure(&scenario);
        let settings =
            setting::all(&scenario, &scope).map_err(|problem| problems.push(problem)).unwrap_or_default();
        problems.extend(checks::metrics(
            &scenario,
            &settings,
            overrides.stored_baseline || scenario.history.is_some(),
        ));
        problems
            .extend(settings.iter().flat_map(|setting| rehearsal::check(&scenario, &texts, setting, &ports)));
        Invalid::check(sources, root, problems)?;
        Ok(Self { scenario, settings, ports, profile, layers })
    }

    /// Underlines problems that only this host shows. `Ok` when there are none.
    pub fn refuse(&self, problems: Vec<Problem>) -> Result<(), Invalid> {
        Invalid::check(&self.layers.sources, &self.layers.root, problems)
    }

    /// Where its relative paths start.
    pub fn dir(&self) -> &Path {
        &self.layers.sources[0].dir
    }

    pub fn profiles(&self) -> &[String] {
        &self.layers.profiles
    }

    /// The merged layers as one manifest, which [`Scenario::from_resolved`] reads.
    pub fn resolved(&self) -> Result<String> {
        Ok(toml::to_string(&self.layers.root.to_json())?)
    }

    pub fn metrics(&self, capabilities: &Capabilities) -> Vec<Metric> {
        let (all, _) = catalogue::metrics(&self.scenario, Some(capabilities), &self.settings[0].scope);
        all.into_iter().map(|(_, metric)| metric).collect()
    }

    /// The scope of `setting`, with stand-ins for what only a run knows.
    pub fn rehearsal_scope(&self, setting: &Setting) -> Scope {
        rehearsal::scope(&self.scenario, setting, &self.ports)
    }
}

impl Scenario {
    pub fn from_resolved(text: &str) -> Result<Self> {
        Ok(toml::from_str::<Self>(text)?.completed())
    }
}
