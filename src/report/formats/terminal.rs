//! The short report for a terminal. It opens with what failed, and repeats the outcome in its last
//! line, which stays on the screen.

use crate::analysis::JudgedResults;
use crate::report::scenario_report::ScenarioReport;
use crate::report::suite_report::{SuiteReport, most_urgent_first};
use crate::report::table::Table;
use crate::report::text_layout::{list_text, paragraph, table_text};
use crate::report::value_text::labelled_items;

const MAX_LISTED_RUNS: usize = 5;

pub fn terminal_text(results: &JudgedResults) -> String {
    let scenarios = most_urgent_first(results).into_iter();
    let reports: Vec<ScenarioReport> = scenarios.map(ScenarioReport::new).collect();
    if let Some(suite) = SuiteReport::new(results) {
        return suite_text(&suite, &reports);
    }
    let mut text = String::new();
    for report in &reports {
        text += &scenario_text(report);
        text += &outcome_line(report, &format!("{}.", report.reason));
    }
    text
}

fn suite_text(suite: &SuiteReport, reports: &[ScenarioReport]) -> String {
    let mut outcomes = Vec::new();
    for report in reports {
        outcomes.push(format!("{}: {}", report.name, report.outcome));
    }
    for name in &suite.not_run {
        outcomes.push(format!("{name}: not run"));
    }
    let outcome = suite.outcome.to_string().to_uppercase();
    let outcome_line = paragraph(&format!(
        "{outcome} ({}){}.",
        outcomes.join(", "),
        suite.skip_note
    ));

    let mut text = format!("{outcome_line}\n");
    for report in reports {
        text += &paragraph(&format!("== {}", report.name));
        text += &scenario_text(report);
    }
    if suite.publishable {
        text += "These results may be published.\n\n";
    } else {
        text += &list_text("These results may not be published:", &suite.missing);
    }
    text + &outcome_line
}

fn scenario_text(report: &ScenarioReport) -> String {
    let mut text = findings_text(report);
    text += &tables_text([&report.passed_gates]);
    text += &tables_text(&report.loads);
    text += &list_text("Under load", &report.highest_rates);
    if report.sweeps.is_empty() {
        text += &tables_text(report.comparisons.iter().map(|tables| &tables.main));
        text += &tables_text(&report.prompt_lengths);
    } else if !report.leads_with_sweep {
        text += &sweep_text(report);
    }
    text += &tables_text([&report.thresholds, &report.optional_steps]);
    let mut notes = Vec::new();
    for profile in &report.profiles {
        text += &tables_text([&profile.table]);
        notes.extend(profile.remarks.iter().cloned());
    }
    notes.extend(report.notes.iter().cloned());
    text + &list_text("Notes", &notes)
}

/// The opening of the report: what failed, why, what was compared, and what was not covered.
pub fn findings_text(report: &ScenarioReport) -> String {
    let mut text = outcome_line(report, &report.headline);
    for warning in report.warnings.iter().chain(&report.one_sided) {
        text += &paragraph(warning);
    }
    text.push('\n');
    text += &tables_text([
        &report.notable_gates,
        &report.failed_runs.first_rows(MAX_LISTED_RUNS),
    ]);
    if report.leads_with_sweep {
        text += &sweep_text(report);
    }
    text += &list_text("Where it got worse", &report.causes_with_hint());
    text += &tables_text([&report.regressions]);
    text += &list_text(report.builds_title, &labelled_items(&report.builds));
    text += &list_text("Not covered", &labelled_items(&report.not_covered));
    text + &tables_text([&report.discarded_runs.first_rows(MAX_LISTED_RUNS)])
}

fn sweep_text(report: &ScenarioReport) -> String {
    tables_text(report.sweeps.iter().chain([&report.untested_details]))
}

fn outcome_line(report: &ScenarioReport, sentence: &str) -> String {
    let outcome = report.outcome.to_string().to_uppercase();
    paragraph(&format!("{outcome}: {sentence}"))
}

fn tables_text<'a>(tables: impl IntoIterator<Item = &'a Table>) -> String {
    let tables = tables.into_iter().filter(|table| !table.is_empty());
    tables.map(table_text).collect()
}
