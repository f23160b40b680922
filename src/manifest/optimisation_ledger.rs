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

/// A record of possible optimisations ("levers"): those that were kept, those that were tried and
/// rejected, and those that are still to try.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(title = "runner lever ledger")]
pub struct Levers {
    /// The version of the ledger format.
    #[schemars(extend("const" = FORMAT_VERSION))]
    #[allow(dead_code, reason = "the schema checks it")]
    format: u64,
    /// The title of the rendered ledger.
    pub name: String,
    /// The levers. Each key is the name of a lever.
    #[serde(default)]
    pub levers: IndexMap<String, Lever>,
}

/// One possible optimisation, and the evidence for or against it.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Lever {
    /// `kept` means that the change is in use, `closed` that it was tried and rejected, and
    /// `untried` that it has not been decided yet.
    pub status: LeverStatus,
    /// A description of the change.
    pub what: Option<String>,
    /// Why the lever was kept or closed, or why an untried one looks promising.
    pub why: Option<String>,
    /// The results folder or history entry on which the decision is based. A kept or closed lever
    /// must have one.
    pub results: Option<String>,
    /// The metric on which the decision is based.
    pub metric: Option<String>,
    /// The arm in `results` that tested this lever. Defaults to the name of the lever.
    pub arm: Option<String>,
    /// The case in `results` on which the decision is based.
    #[serde(default, skip_serializing_if = "Case::is_empty")]
    pub case: Case,
    /// The priority of an untried lever, where 1 is the first to try.
    #[schemars(range(min = 1))]
    pub rank: Option<u32>,
    /// An estimate of the effort that trying the lever would take.
    pub cost: Option<String>,
    /// The cheapest measurement that could rule the lever out.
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
        let layers = Layers::read(path, &Overrides::default(), &LEDGER_SCHEMA)?;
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
