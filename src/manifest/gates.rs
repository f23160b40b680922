//! Gates for results that are already there, from a manifest and from flags.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::diagnostic::InvalidManifest;
use super::layers::{Layers, Overrides, quote};
use super::node::Content;
use super::{Gates, SCHEMA, checks, texts, validate};
use crate::results::{Case, Metric};
use crate::template::Scope;

pub struct GateOverrides(Layers);

impl GateOverrides {
    /// Only the `gates` of `file` count. A flag is its name, the gate's key that it sets, a metric and a value.
    pub fn load<'a>(
        file: Option<&Path>,
        flags: impl Iterator<Item = [&'a str; 4]>,
    ) -> Result<Self> {
        let mut layers = file.map_or_else(
            || Layers::alone(Default::default()),
            |file| Layers::read(file, &Overrides::default()),
        )?;
        for [flag, key, metric, value] in flags {
            layers.overlay(
                flag,
                format!("gates.{}.{key} = {}", quote(metric), quote(value)),
            )?;
        }
        let Layers { sources, root, .. } = &mut layers;
        let scope = Scope::new(&sources[0].dir, true).with("vars", root.to_json().get("vars"));
        if let Content::Table(keys) = &mut root.content {
            keys.retain(|key, _| key == "gates");
        }
        anyhow::ensure!(
            root.get("gates").is_some(),
            "{} has no gates",
            sources[0].name
        );
        let alone = json!({"format": 1, "name": "gates", "gates": root.to_json()["gates"]});
        let (mut problems, mut texts) = (
            validate::against_schema(&alone, &SCHEMA)?,
            texts::find(root),
        );
        problems.extend(texts::render_constants(root, &mut texts, &scope));
        problems.extend(texts.iter().filter_map(texts::Text::check));
        InvalidManifest::check(sources, root, problems)?;
        Ok(Self(layers))
    }

    pub fn gates(&self) -> Result<Gates> {
        Ok(Deserialize::deserialize(&self.0.root.to_json()["gates"])?)
    }

    /// Whether each names a metric that suits it, in a case that there is.
    pub fn check(&self, cases: &[Case], metrics: &[Metric]) -> Result<()> {
        Ok(InvalidManifest::check(
            &self.0.sources,
            &self.0.root,
            checks::check_gates(&self.gates()?, cases, metrics),
        )?)
    }
}
