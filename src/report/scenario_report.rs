//! The content of one scenario's report: sentences and tables, with every number already scaled
//! and rounded.

use serde::Serialize;

use super::sections::{self, ComparisonTables, ProfileSection};
use super::summary_index::SummaryIndex;
use super::table::Table;
use crate::analysis::{JudgedScenario, Outcome, ScenarioResults};
use crate::results::TestMethod;

/// The serialized names of these fields are the variables of users' templates, which
/// docs/reports.md lists, so they must not change.
#[derive(Debug, Serialize)]
pub struct ScenarioReport {
    pub name: String,
    pub description: Option<String>,
    pub outcome: Outcome,
    /// Says what decided the outcome, and which metrics changed.
    #[serde(rename = "sentence")]
    pub headline: String,
    /// What decided the outcome, as in "the gate cpu failed".
    pub reason: String,
    /// Sentences that name the process, the thread and the function in which metrics got worse.
    pub causes: Vec<String>,
    /// How to find out more about a failure's cause.
    pub cause_hint: Option<String>,
    /// The significant regressions that failed no gate, whether of main metrics or of details.
    pub regressions: Table,
    /// The details on the worse side of the drift band, where there are too few runs for a test.
    pub untested_details: Table,
    /// Pairs of an arm and the build that it ran.
    pub builds: Vec<(String, String)>,
    pub builds_title: &'static str,
    /// For each of those metrics, the processes and threads that contributed.
    pub contributions: Vec<Table>,
    /// What `runner explain` has found, if it was run.
    pub profiles: Vec<ProfileSection>,
    /// The cases and arms that a pass does not cover, because they were skipped.
    pub skipped: Vec<String>,
    /// Whether there is an arm besides the baseline.
    pub compared: bool,
    /// Whether some comparison has enough runs for an interval and a verdict.
    pub tested: bool,
    /// Whether there is a control, and so a drift band.
    pub has_drift_band: bool,
    /// Whether some comparison has only the drift band to go by.
    pub drift_band_only: bool,
    /// Whether the baseline is the entries of a history.
    pub against_history: bool,
    /// Whether the results are judged by the t-test, and not by the rank test.
    pub t_test: bool,
    pub has_lower_bounds: bool,
    /// What makes the comparison less than fair.
    pub warnings: Vec<String>,
    /// A sentence for each case or arm that only one side of the comparison has.
    pub one_sided: Vec<String>,
    /// If there are any, they are shown in place of the main tables of `comparisons`.
    pub sweeps: Vec<Table>,
    /// Whether `sweeps` compares several settings, and not one candidate beside a control.
    pub is_sweep: bool,
    /// Whether `sweeps` comes before the causes and the builds, as it does unless there is a failure
    /// to explain.
    pub leads_with_sweep: bool,
    #[serde(rename = "sections")]
    pub comparisons: Vec<ComparisonTables>,
    /// A table for each case and phase whose prompts have several lengths.
    pub prompt_lengths: Vec<Table>,
    /// A table for each matrix of request rates.
    pub loads: Vec<Table>,
    /// For each arm, a sentence that names the highest of those rates that keeps the objectives.
    pub highest_rates: Vec<String>,
    pub thresholds: Table,
    pub fits: Table,
    pub gates: Table,
    /// The gates that failed, are undecided, or passed in spite of runs that were far worse.
    pub notable_gates: Table,
    /// The other gates.
    pub passed_gates: Table,
    pub optional_steps: Table,
    /// The costs by process, with a table for each case and phase.
    pub breakdowns: Vec<Table>,
    /// How and where the measurement was made, as pairs of a label and a text.
    #[serde(rename = "setup")]
    pub conditions: Vec<(String, String)>,
    pub artifacts: Table,
    pub runs: Table,
    #[serde(rename = "troubles")]
    pub unusable_runs: Table,
    pub failed_runs: Table,
    /// The runs that were excluded or interrupted.
    pub discarded_runs: Table,
    pub notes: Vec<String>,
    /// Pairs of what the results do not cover and the reason, which may be empty.
    pub not_covered: Vec<(String, String)>,
    pub sources: Table,
}

impl ScenarioReport {
    pub fn new(scenario: &ScenarioResults) -> Self {
        let judged = &scenario.judged;
        let JudgedScenario {
            design, summary, ..
        } = judged;
        let index = SummaryIndex::new(summary);
        let compared = design.arms.names().len() > 1;
        let sweeps = sections::sweep_tables(design, summary, &index);
        Self {
            name: scenario.name.clone(),
            description: judged.info.description.clone(),
            outcome: summary.outcome,
            headline: sections::headline(design, summary),
            reason: summary.reason.to_string(),
            causes: sections::cause_sentences(scenario),
            cause_hint: sections::cause_hint(scenario),
            regressions: sections::regressions_table(design, summary, &index),
            untested_details: sections::untested_details_table(design, summary),
            builds: sections::compared_builds(judged),
            builds_title: if compared { "Compared" } else { "Measured" },
            contributions: sections::contribution_tables(summary),
            profiles: Vec::from_iter(scenario.profiles.iter().map(sections::profile_section)),
            skipped: Vec::from_iter(summary.reason.skipped().iter().map(ToString::to_string)),
            compared,
            tested: summary.has_tested_comparison(),
            has_drift_band: !summary.drift.is_empty(),
            drift_band_only: summary.has_drift_band_only_comparison(),
            against_history: summary.is_against_history(),
            t_test: summary.provenance.method == TestMethod::TTest,
            has_lower_bounds: summary.levels.iter().any(|level| level.lower_bound),
            warnings: sections::warnings(summary),
            one_sided: sections::one_sided_gaps(summary),
            is_sweep: sections::is_sweep_of_settings(design),
            leads_with_sweep: !sweeps.is_empty() && summary.outcome != Outcome::Fail,
            sweeps,
            comparisons: sections::comparison_tables(design, summary, &index),
            prompt_lengths: sections::prompt_length_tables(design, summary, &index),
            loads: sections::load_tables(summary, &index),
            highest_rates: sections::highest_rate_sentences(summary),
            thresholds: sections::thresholds_table(summary, &index),
            fits: sections::fits_table(summary),
            gates: sections::gates_table(summary),
            notable_gates: sections::notable_gates_table(summary),
            passed_gates: sections::passed_gates_table(summary),
            optional_steps: sections::optional_steps_table(summary),
            breakdowns: sections::process_tables(summary),
            conditions: sections::measurement_conditions(judged),
            artifacts: sections::artifacts_table(&judged.info, summary),
            runs: sections::runs_table(summary),
            unusable_runs: sections::unusable_runs_table(summary),
            failed_runs: sections::failed_runs_table(summary),
            discarded_runs: sections::discarded_runs_table(summary),
            notes: sections::run_notes(summary),
            not_covered: sections::not_covered(summary),
            sources: sections::metric_sources_table(summary),
        }
    }

    pub fn causes_with_hint(&self) -> Vec<String> {
        self.causes
            .iter()
            .chain(&self.cause_hint)
            .cloned()
            .collect()
    }
}
