//! The content of the opening of a suite's report, which comes before its scenarios' reports.

use serde::Serialize;

use super::sections::{cause_sentences, headline};
use super::table::{NO_VALUE, Table};
use crate::analysis::{JudgedResults, Outcome, ScenarioResults, SuiteSummary};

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
    /// The names of the scenarios that were not started.
    pub not_run: Vec<String>,
    /// A row for each scenario, with the failed ones first.
    pub overview: Table,
    pub notes: Vec<(String, String)>,
    pub not_covered: Vec<String>,
}

impl SuiteReport {
    /// Returns `None` unless these are the results of a suite.
    pub fn new(results: &JudgedResults) -> Option<Self> {
        let summary = results.suite_summary()?;
        let manifest = results.suite.as_ref()?;
        let suite = manifest.suite.as_ref()?;
        let mut not_run: Vec<String> = suite.scenarios.keys().cloned().collect();
        not_run.retain(|name| !results.members.iter().any(|member| member.name == *name));
        let mut rows = Vec::from_iter(most_urgent_first(results).into_iter().map(overview_row));
        for name in &not_run {
            rows.push(vec![
                name.clone(),
                NO_VALUE.into(),
                "it was not run.".into(),
            ]);
        }
        Some(Self {
            name: manifest.name.clone(),
            description: manifest.description.clone(),
            outcome: summary.outcome,
            skip_note: skip_note(&summary),
            publishable: summary.publishable,
            missing: summary.missing.iter().map(ToString::to_string).collect(),
            minimums: suite.minimums.to_string(),
            not_run,
            overview: Table::new("Scenarios", &["Scenario", "Outcome", "Reason"], rows)
                .with_badge_column(1),
            notes: manifest.notes.entries(),
            not_covered: manifest.not_covered.clone(),
        })
    }
}

/// The scenarios that failed, then the inconclusive ones, then those that passed.
pub fn most_urgent_first(results: &JudgedResults) -> Vec<&ScenarioResults> {
    let mut scenarios: Vec<&ScenarioResults> = results.members.iter().collect();
    scenarios.sort_by_key(|scenario| scenario.judged.summary.outcome.urgency_rank());
    scenarios
}

/// What the outcome leaves out, as words that follow it.
fn skip_note(summary: &SuiteSummary) -> String {
    if summary
        .scenarios
        .iter()
        .any(|scenario| scenario.provenance.smoke)
    {
        return ", in a smoke test that judged no gate".into();
    }
    if summary.passed_with_skips.is_empty() {
        return String::new();
    }
    format!(
        ", with skipped cases in {}",
        summary.passed_with_skips.join(", ")
    )
}

fn overview_row(scenario: &ScenarioResults) -> Vec<String> {
    let summary = &scenario.judged.summary;
    let mut reason = headline(&scenario.judged.design, summary);
    if let Some(cause) = cause_sentences(scenario).first() {
        reason += &format!("\n{cause}");
    }
    vec![scenario.name.clone(), summary.outcome.to_string(), reason]
}
