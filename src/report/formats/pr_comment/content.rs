//! What a comment says, and in which order.

use super::block::{Block, BlockContent, ListItem, Priority};
use super::size_limit::fitted_markdown;
use crate::analysis::{JudgedResults, Outcome, ScenarioResults};
use crate::report::scenario_report::ScenarioReport;
use crate::report::sections::{doubtful_gates_table, failed_gates_table};
use crate::report::suite_report::{SuiteReport, most_urgent_first};
use crate::report::table::Table;
use crate::report::value_text::labelled_items;
use crate::results::safe_file_name;

/// Runs usually fail for the same reason, and thousands of them would crowd out the gates.
const MAX_LISTED_RUNS: usize = 10;

pub fn pr_comment(results: &JudgedResults) -> String {
    let mut comment = CommentBlocks::default();
    let suite = SuiteReport::new(results);
    if let Some(suite) = &suite {
        comment.add_suite_heading(suite);
    }
    for scenario in most_urgent_first(results) {
        comment.add_scenario(scenario);
    }
    if let Some(suite) = suite {
        comment.add_list(
            Priority::Context,
            "What publishing still needs",
            suite.missing.into_iter().map(ListItem::of_sentence),
        );
    }
    let body = fitted_markdown(&comment.0);
    format!(
        "<!-- runner: {} -->\n{}\n",
        comment_key(results),
        body.trim_end()
    )
}

/// The name by which a workflow can find its earlier comment to update it. It goes into an HTML
/// comment, which `--` could end, so it has no hyphens.
fn comment_key(results: &JudgedResults) -> String {
    let name = match (&results.suite, results.members.first()) {
        (Some(suite), _) => &suite.name,
        (None, Some(scenario)) => &scenario.name,
        (None, None) => return String::new(),
    };
    safe_file_name(name).replace('-', "_")
}

#[derive(Default)]
struct CommentBlocks(Vec<Block>);

impl CommentBlocks {
    fn add_suite_heading(&mut self, suite: &SuiteReport) {
        let mut sentence = String::new();
        if !suite.not_run.is_empty() {
            sentence += &format!("Not run: {}. ", suite.not_run.join(", "));
        }
        let verb = if suite.publishable { "be" } else { "not be" };
        sentence += &format!("These results may {verb} published.");
        let title = title(&suite.name, suite.outcome) + &suite.skip_note;
        self.add(
            Priority::Outcome,
            BlockContent::Heading {
                level: 2,
                title,
                sentence,
            },
        );
    }

    fn add_scenario(&mut self, scenario: &ScenarioResults) {
        let summary = &scenario.judged.summary;
        let report = ScenarioReport::new(scenario);
        self.add_scenario_heading(&report);
        let warnings = [report.warnings.as_slice(), &report.one_sided].concat();
        self.add(Priority::Doubt, BlockContent::Quotes(warnings));
        self.add_table(Priority::Failure, failed_gates_table(summary));
        let failed_runs_priority = match report.outcome {
            Outcome::Fail => Priority::Failure,
            Outcome::Inconclusive | Outcome::Pass => Priority::Doubt,
        };
        self.add_table(
            failed_runs_priority,
            report.failed_runs.first_rows(MAX_LISTED_RUNS),
        );
        self.add_table(Priority::Doubt, doubtful_gates_table(summary));
        if report.leads_with_sweep {
            self.add_sweep(&report);
        }
        self.add_list(
            Priority::Cause,
            "Where it got worse",
            report
                .causes_with_hint()
                .into_iter()
                .map(ListItem::of_sentence),
        );
        self.add_table(Priority::Doubt, report.regressions.clone());
        self.add_list(
            Priority::Context,
            report.builds_title,
            labelled_items(&report.builds)
                .into_iter()
                .map(ListItem::of_text),
        );
        let gaps = report.not_covered.iter().cloned();
        self.add_list(
            Priority::Context,
            "Not covered",
            gaps.map(|(text, sentence)| ListItem { text, sentence }),
        );
        self.add_figures(report);
    }

    fn add_scenario_heading(&mut self, report: &ScenarioReport) {
        let mut title = title(&report.name, report.outcome);
        if !report.skipped.is_empty() {
            title += ", with skipped cases";
        }
        let priority = match report.outcome {
            Outcome::Pass => Priority::PassedOutcome,
            Outcome::Fail | Outcome::Inconclusive => Priority::Outcome,
        };
        let sentence = capitalized(&report.headline);
        self.add(
            priority,
            BlockContent::Heading {
                level: 3,
                title,
                sentence,
            },
        );
    }

    fn add_sweep(&mut self, report: &ScenarioReport) {
        for table in report.sweeps.iter().chain([&report.untested_details]) {
            self.add_table(Priority::Figures, table.clone());
        }
    }

    fn add_figures(&mut self, report: ScenarioReport) {
        if !report.leads_with_sweep {
            self.add_sweep(&report);
        }
        self.add_list(
            Priority::Figures,
            "Under load",
            report.highest_rates.into_iter().map(ListItem::of_text),
        );
        let mut tables = vec![report.passed_gates];
        tables.extend(report.loads);
        if report.sweeps.is_empty() {
            tables.extend(report.comparisons.into_iter().map(|tables| tables.main));
        }
        tables.extend(report.profiles.into_iter().map(|profile| profile.table));
        tables.push(report.discarded_runs.first_rows(MAX_LISTED_RUNS));
        for table in tables {
            self.add(Priority::Figures, BlockContent::CollapsedTable(table));
        }
    }

    fn add_table(&mut self, priority: Priority, table: Table) {
        self.add(priority, BlockContent::Table(table));
    }

    fn add_list(&mut self, priority: Priority, title: &str, items: impl Iterator<Item = ListItem>) {
        let title = title.to_owned();
        let items = items.collect();
        self.add(priority, BlockContent::List { title, items });
    }

    /// A block without lines is not shown.
    fn add(&mut self, priority: Priority, content: BlockContent) {
        self.0.push(Block { priority, content });
    }
}

fn title(name: &str, outcome: Outcome) -> String {
    let sign = match outcome {
        Outcome::Pass => "✅",
        Outcome::Fail => "❌",
        Outcome::Inconclusive => "❔",
    };
    format!("{sign} {name}: {outcome}")
}

fn capitalized(sentence: &str) -> String {
    let mut characters = sentence.chars();
    match characters.next() {
        Some(first) => format!("{}{}", first.to_uppercase(), characters.as_str()),
        None => String::new(),
    }
}
