//! The short report for a terminal. The outcome comes last, where it stays on the screen.

use crate::analysis::JudgedResults;
use crate::report::escape::strip_control_characters;
use crate::report::scenario_report::ScenarioReport;
use crate::report::suite_report::SuiteReport;
use crate::report::table::Table;
use crate::report::text_layout::table_text;

const MAX_LISTED_UNUSABLE_RUNS: usize = 5;

pub fn terminal_text(results: &JudgedResults) -> String {
    let reports: Vec<ScenarioReport> = results.members.iter().map(ScenarioReport::new).collect();
    match SuiteReport::new(results) {
        Some(suite) => suite_text(&suite, &reports),
        None => reports.iter().map(scenario_text).collect(),
    }
}

fn suite_text(suite: &SuiteReport, reports: &[ScenarioReport]) -> String {
    let mut text = String::new();
    let mut outcomes = Vec::new();
    for report in reports {
        text += &format!("== {}\n{}\n", report.name, scenario_text(report));
        outcomes.push(format!("{}: {}", report.name, report.outcome));
    }
    let suite_outcome = suite.outcome.to_string().to_uppercase();
    text += &format!(
        "{suite_outcome} ({}){}.\n",
        outcomes.join(", "),
        suite.skip_note
    );
    if suite.publishable {
        text += "These results may be published.\n";
    } else {
        text += "These results may not be published:\n";
    }
    for shortfall in &suite.missing {
        text += &strip_control_characters(&format!("- {shortfall}\n"));
    }
    text
}

fn scenario_text(report: &ScenarioReport) -> String {
    let mut tables: Vec<&Table> = Vec::new();
    if report.sweeps.is_empty() {
        tables.extend(report.comparisons.iter().map(|tables| &tables.main));
    } else {
        tables.extend(&report.sweeps);
    }
    tables.extend(&report.prompt_lengths);
    tables.extend(&report.loads);
    let unusable_runs = report.unusable_runs.first_rows(MAX_LISTED_UNUSABLE_RUNS);
    tables.extend([
        &report.thresholds,
        &report.optional_steps,
        &report.gates,
        &unusable_runs,
    ]);
    tables.extend(report.profiles.iter().map(|profile| &profile.table));

    let mut text = String::new();
    for table in tables {
        if !table.is_empty() {
            text += &table_text(table);
        }
    }
    let remarks = report
        .profiles
        .iter()
        .flat_map(|profile| profile.remarks.clone());
    for sentences in [
        &remarks.collect(),
        &report.notes,
        &report.warnings,
        &report.one_sided,
        &report.highest_rates,
        &report.causes,
    ] {
        for sentence in sentences {
            text += &strip_control_characters(&format!("{sentence}\n"));
        }
    }
    let outcome = report.outcome.to_string().to_uppercase();
    text + &strip_control_characters(&format!("{outcome}: {}\n", report.headline))
}
