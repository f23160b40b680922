//! The content of the opening of a suite's report, which comes before its scenarios' reports.

use serde::Serialize;

use super::sections::headline;
use super::table::Table;
use crate::analysis::{JudgedResults, Outcome, ScenarioResults};

/// The built-in templates receive this as `suite`.
#[derive(Serialize)]
pub struct SuiteReport {
    pub name: String,
    pub description: Option<String>,
    pub outcome: Outcome,
    /// What follows the outcome if cases were skipped, starting with a comma. Otherwise it is empty.
    pub skip_note: String,
    pub publishable: bool,
    /// A sentence for each minimum that a scenario does not meet.
    pub missing: Vec<String>,
    /// The minimums for publishing, in words.
    pub minimums: String,
    /// A row for each scenario that was started.
    pub overview: Table,
    pub notes: Vec<(String, String)>,
    pub not_covered: Vec<String>,
}

impl SuiteReport {
    /// Returns `None` unless these are the results of a suite.
    pub fn new(results: &JudgedResults) -> Option<Self> {
        let summary = results.suite_summary()?;
        let manifest = results.suite.as_ref()?;
        let rows = results.members.iter().map(overview_row);
        Some(Self {
            name: manifest.name.clone(),
            description: manifest.description.clone(),
            outcome: summary.outcome,
            skip_note: skip_note(&summary.passed_with_skips),
            publishable: summary.publishable,
            missing: summary.missing.iter().map(ToString::to_string).collect(),
            minimums: manifest.suite.as_ref()?.minimums.to_string(),
            overview: Table::new("Scenarios", &["Scenario", "Outcome", "Reason"], rows)
                .with_badge_column(1),
            notes: manifest.notes.entries(),
            not_covered: manifest.not_covered.clone(),
        })
    }
}

fn skip_note(scenario_names: &[String]) -> String {
    if scenario_names.is_empty() {
        return String::new();
    }
    format!(", with skipped cases in {}", scenario_names.join(", "))
}

fn overview_row(scenario: &ScenarioResults) -> Vec<String> {
    let summary = &scenario.judged.summary;
    vec![
        scenario.name.clone(),
        summary.outcome.to_string(),
        headline(summary),
    ]
}
