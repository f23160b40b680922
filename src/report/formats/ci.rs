//! The formats for continuous integration: JUnit XML, and a comment on a pull request. Their
//! templates receive all the scenarios at once.

use anyhow::Result;
use serde_json::json;

use crate::analysis::JudgedResults;
use crate::report::report_template::ReportTemplate;
use crate::report::scenario_report::ScenarioReport;
use crate::report::suite_report::SuiteReport;
use crate::results::safe_file_name;

/// GitHub accepts comments of up to 65,536 characters. This leaves room for the closing note.
const MAX_COMMENT_BYTES: usize = 65_000;

pub fn junit(results: &JudgedResults) -> Result<String> {
    let gates_by_scenario: Vec<_> = results
        .members
        .iter()
        .map(|scenario| &scenario.judged.summary.gates)
        .collect();
    ReportTemplate::built_in("junit.xml.j2").render(json!({
        "suite": SuiteReport::new(results),
        "reports": scenario_reports(results),
        "gates": gates_by_scenario,
    }))
}

/// Markdown that fits into a GitHub comment and notifies nobody.
pub fn pr_comment(results: &JudgedResults) -> Result<String> {
    let comment = ReportTemplate::built_in("pr-comment.md.j2").render(json!({
        "key": comment_key(results),
        "suite": SuiteReport::new(results),
        "reports": scenario_reports(results),
    }))?;
    // A zero-width space after each `@` keeps GitHub from taking a name for a mention.
    Ok(truncate_comment(comment.replace('@', "@&#8203;")))
}

fn scenario_reports(results: &JudgedResults) -> Vec<ScenarioReport> {
    results.members.iter().map(ScenarioReport::new).collect()
}

/// The name by which a workflow can find its earlier comment to update it. It goes into an HTML
/// comment, which `--` could end, so it has no hyphens.
fn comment_key(results: &JudgedResults) -> Option<String> {
    let name = match &results.suite {
        Some(suite) => &suite.name,
        None => &results.members.first()?.name,
    };
    Some(safe_file_name(name).replace('-', "_"))
}

/// Cuts a comment that is too long at the end of a line.
fn truncate_comment(comment: String) -> String {
    if comment.len() <= MAX_COMMENT_BYTES {
        return comment;
    }
    let allowed = &comment[..comment.floor_char_boundary(MAX_COMMENT_BYTES)];
    match allowed.rsplit_once('\n') {
        Some((whole_lines, _)) => {
            format!("{whole_lines}\n\n*This comment is truncated. The full report has the rest.*\n")
        }
        None => comment,
    }
}
