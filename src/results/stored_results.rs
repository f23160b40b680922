//! A whole set of results in memory, and the stored baseline that it may be compared with.

use serde::{Deserialize, Serialize};

use super::provenance::Provenance;
use super::run::RunRecord;

/// Everything that a summary or a report is computed from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredResults {
    /// The resolved manifest, as TOML.
    pub scenario: String,
    pub provenance: Provenance,
    pub runs: Vec<RunRecord>,
    /// The stored baseline, if `--baseline` named one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<SelectedBaseline>,
}

/// The earlier results that a set of results is compared with, in place of its own baseline arm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SelectedBaseline {
    /// The path from which they were read.
    pub source: String,
    /// Whether they are a history, in which each entry counts as one observation. Otherwise there
    /// is a single entry, and each of its runs is an observation.
    pub history: bool,
    /// Oldest first.
    pub entries: Vec<StoredResults>,
    /// Known differences from the new results that the entries themselves do not show.
    pub mismatches: Vec<String>,
}

impl StoredResults {
    /// The scenario's `name`, or an empty string if the stored manifest has none.
    pub fn scenario_name(&self) -> String {
        let scenario: toml::Table = self.scenario.parse().unwrap_or_default();
        let name = scenario.get("name").and_then(toml::Value::as_str);
        name.unwrap_or_default().into()
    }

    /// These results without the details that only their own report shows, which keeps a history
    /// small.
    pub fn into_history_entry(mut self) -> Self {
        for run in &mut self.runs {
            run.windows.clear();
            run.warmups.clear();
            // The intervals stay, because they say whether a coefficient can be relied on.
            for fit in &mut run.fits {
                fit.points.clear();
            }
            run.readings.absent.clear();
        }
        self.reference = None;
        self
    }
}
