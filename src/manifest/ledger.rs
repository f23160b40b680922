//! The lever ledger: a TOML file that lists the optimizations ("levers") that were tried on a
//! program, how each turned out, and which are still to try.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::key_path::key_path;
use super::loading::{InvalidManifest, Layers, Overrides};
use super::problem::Problem;
use super::schema::{generate_schema, validate_against_schema};
use super::types::FORMAT_VERSION;
use crate::results::Case;

/// The JSON Schema of a ledger file.
pub static LEDGER_SCHEMA: LazyLock<Value> = LazyLock::new(generate_schema::<Levers>);

/// Kept, closed and untried ways to make a program cost less.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(title = "runner lever ledger")]
pub struct Levers {
    /// The version of the ledger's format.
    #[schemars(extend("const" = FORMAT_VERSION))]
    #[allow(dead_code, reason = "the schema checks it")]
    format: u64,
    /// Heads the rendered ledger.
    pub name: String,
    /// By name.
    #[serde(default)]
    pub levers: IndexMap<String, Lever>,
}

// One possible optimization, and the evidence for or against it.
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

/// A ledger file that has been loaded and validated.
pub struct Ledger {
    pub contents: Levers,
    layers: Layers,
}

impl Ledger {
    pub fn load(path: &Path) -> Result<Self> {
        let layers = Layers::read(path, &Overrides::default())?;
        let json = layers.root.to_json();
        layers.fail_on_problems(&validate_against_schema(&json, &LEDGER_SCHEMA)?)?;
        Ok(Self {
            contents: Levers::deserialize(json)?,
            layers,
        })
    }

    /// Returns the text of the ledger at `path` with `levers` added, and with its comments intact.
    /// A missing file counts as an empty ledger, and nothing is written.
    ///
    /// A lever that is already kept or closed is left unchanged. The names of those levers are
    /// returned with the text.
    pub fn with_added(path: &Path, levers: Vec<(String, Lever)>) -> Result<(String, Vec<String>)> {
        let existing = if path.exists() {
            Some(Self::load(path)?)
        } else {
            None
        };
        let mut document: DocumentMut = match &existing {
            Some(ledger) => ledger.layers.main_source().text.parse()?,
            None => format!("format = {FORMAT_VERSION}\nname = \"Levers\"\n").parse()?,
        };
        // An implicit table gets no `[levers]` header of its own.
        let mut empty_table = toml_edit::Table::new();
        empty_table.set_implicit(true);
        let levers_table = document.entry("levers").or_insert(empty_table.into());

        let mut already_decided = Vec::new();
        for (name, lever) in levers {
            if existing
                .as_ref()
                .is_some_and(|ledger| ledger.has_decided(&name))
            {
                already_decided.push(name);
            } else {
                update_entry(levers_table[&name].or_insert(toml_edit::table()), &lever)?;
            }
        }
        Ok((document.to_string(), already_decided))
    }

    /// Whether the ledger has a kept or closed lever of this name.
    fn has_decided(&self, name: &str) -> bool {
        let lever = self.contents.levers.get(name);
        lever.is_some_and(|lever| lever.status != LeverStatus::Untried)
    }

    /// The folder at which the ledger's relative paths start.
    pub fn dir(&self) -> &Path {
        self.layers.dir()
    }

    /// Takes pairs of a lever's name and a message, and underlines each of those levers with its
    /// message. `Ok` if there are none.
    pub fn refuse(&self, messages: Vec<(&String, String)>) -> Result<(), InvalidManifest> {
        let problems: Vec<Problem> = messages
            .into_iter()
            .map(|(lever, message)| Problem::in_key(key_path!["levers", lever], message))
            .collect();
        self.layers.fail_on_problems(&problems)
    }
}

/// Writes the fields of `lever` into its table. A `what` that the user wrote there is kept.
fn update_entry(entry: &mut Item, lever: &Lever) -> Result<()> {
    for (key, value) in toml_edit::ser::to_document(lever)?.iter() {
        let keeps_users_text = key == "what" && entry.get(key).is_some();
        if !keeps_users_text {
            entry[key] = value.clone();
        }
    }
    Ok(())
}
