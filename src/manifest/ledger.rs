//! The lever ledger: what was tried to make a program faster, what came of it, and what is still to try.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_edit::DocumentMut;

use super::diagnostic::{InvalidManifest, Problem};
use super::layers::{Layers, Overrides};
use super::node::key_path;
use super::{schema, validate};
use crate::results::Case;

pub static LEDGER_SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<Levers>);

/// Kept, closed and untried ways to make a program cost less.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(title = "runner lever ledger")]
pub struct Levers {
    /// The version of the ledger's format.
    #[schemars(extend("const" = schema::FORMAT))]
    #[allow(dead_code, reason = "the schema checks it")]
    format: u64,
    /// Heads the rendered ledger.
    pub name: String,
    /// By name.
    #[serde(default)]
    pub levers: IndexMap<String, Lever>,
}

#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Lever {
    /// `kept` is in use, `closed` was tried and left, `untried` is still to do.
    pub status: LeverStatus,
    /// The change, in words.
    pub what: Option<String>,
    /// The reason for the decision, or for the hope.
    pub why: Option<String>,
    /// The results folder or history entry that decided it. A kept or closed lever needs one.
    pub results: Option<String>,
    /// The metric that decided it.
    pub metric: Option<String>,
    /// Its arm in those results, which has the lever's own name unless given.
    pub arm: Option<String>,
    /// Its case in those results.
    #[serde(default, skip_serializing_if = "Case::is_empty")]
    pub case: Case,
    /// Its place among the untried ones, from 1.
    #[schemars(range(min = 1))]
    pub rank: Option<u32>,
    /// What trying it would take.
    pub cost: Option<String>,
    /// The cheapest measurement that could close it.
    pub first_test: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum LeverStatus {
    Kept,
    Closed,
    #[default]
    Untried,
}

pub struct Ledger {
    pub contents: Levers,
    layers: Layers,
}

impl Ledger {
    pub fn load(path: &Path) -> Result<Self> {
        let layers = Layers::read(path, &Overrides::default())?;
        let json = layers.root.to_json();
        InvalidManifest::check(
            &layers.sources,
            &layers.root,
            validate::against_schema(&json, &LEDGER_SCHEMA)?,
        )?;
        Ok(Self {
            contents: Levers::deserialize(json)?,
            layers,
        })
    }

    /// The text of the ledger at `path` with `levers` in it, and the names of those that were decided already
    /// and are left as they are. An untried one keeps its words. Comments stay.
    pub fn with_added(path: &Path, levers: Vec<(String, Lever)>) -> Result<(String, Vec<String>)> {
        let old = path.exists().then(|| Self::load(path)).transpose()?;
        let fresh = format!("format = {}\nname = \"Levers\"\n", schema::FORMAT);
        let mut text: DocumentMut = old
            .as_ref()
            .map_or(&fresh, |old| &old.layers.sources[0].text)
            .parse()?;
        let mut implicit = toml_edit::Table::new();
        implicit.set_implicit(true);
        let (all, mut left) = (text.entry("levers").or_insert(implicit.into()), Vec::new());
        for (name, lever) in levers {
            match old.as_ref().and_then(|old| old.contents.levers.get(&name)) {
                Some(known) if known.status != LeverStatus::Untried => left.push(name),
                _ => {
                    let entry = all[&name].or_insert(toml_edit::table());
                    for (key, value) in toml_edit::ser::to_document(&lever)?.iter() {
                        if key != "what" || entry.get(key).is_none() {
                            entry[key] = value.clone();
                        }
                    }
                }
            }
        }
        Ok((text.to_string(), left))
    }

    /// Where its relative paths start.
    pub fn dir(&self) -> &Path {
        &self.layers.sources[0].dir
    }

    /// Underlines each lever with what is wrong with it. `Ok` when there are none.
    pub fn refuse(&self, wrong: Vec<(&String, String)>) -> Result<(), InvalidManifest> {
        let problems = wrong
            .into_iter()
            .map(|(lever, why)| Problem::in_key(key_path!["levers", lever], why));
        InvalidManifest::check(&self.layers.sources, &self.layers.root, problems.collect())
    }
}
