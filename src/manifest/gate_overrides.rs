//! Gates for judging results that already exist, given to `compare` in a file or as flags.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;

use super::checks::check_gates;
use super::loading::{Layers, Overrides, SourceText, toml_string};
use super::schema::{SCHEMA, validate_against_schema};
use super::typed_strings::{check_typed_strings, find_typed_strings, render_constants};
use super::types::{FORMAT_VERSION, Gates};
use crate::results::{Case, Metric, MetricIndex};

/// A `gates` table whose syntax is valid, with its source text for later errors.
pub struct GateOverrides {
    layers: Layers,
}

impl GateOverrides {
    /// Takes the `gates` of the manifest `file`, and merges `flags` over them. Each flag consists
    /// of its name, the key of the gate that it sets, a metric and a value, as in `["--gate",
    /// "max_regression", "cpu", "5%"]`.
    pub fn load<'a>(
        file: Option<&Path>,
        flags: impl Iterator<Item = [&'a str; 4]>,
    ) -> Result<Self> {
        let mut layers = match file {
            Some(file) => Layers::read(file, &Overrides::default(), &SCHEMA)?,
            None => Layers::from_source(SourceText::default())?,
        };
        for [flag, key, metric, value] in flags {
            let toml = format!(
                "gates.{}.{key} = {}",
                toml_string(metric),
                toml_string(value)
            );
            layers.merge_option(flag, toml)?;
        }
        // The gates may use the file's `vars`, but nothing else in the file is used or validated.
        let vars = layers.vars_scope();
        if let Some(sections) = layers.root.as_table_mut() {
            sections.retain(|key, _| key == "gates");
        }
        let Some(gates) = layers.root.get("gates") else {
            bail!("{} has no gates", layers.main_source().name);
        };

        let minimal_manifest =
            json!({"format": FORMAT_VERSION, "name": "gates", "gates": gates.to_json()});
        let mut problems = validate_against_schema(&minimal_manifest, &SCHEMA)?;
        let mut strings = find_typed_strings(&layers.root);
        problems.extend(render_constants(&mut layers.root, &mut strings, &vars));
        problems.extend(check_typed_strings(&strings));
        layers.fail_on_problems(&problems)?;
        Ok(Self { layers })
    }

    pub fn gates(&self) -> Result<Gates> {
        Ok(Gates::deserialize(&self.layers.root.to_json()["gates"])?)
    }

    /// Checks that each gate covers one of `cases`, and names one of `metrics` with a fitting unit.
    pub fn check(&self, cases: &[Case], metrics: &[Metric]) -> Result<()> {
        let problems = check_gates(&self.gates()?, cases, &MetricIndex::of(metrics));
        Ok(self.layers.fail_on_problems(&problems)?)
    }
}
