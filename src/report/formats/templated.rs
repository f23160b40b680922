//! The full report in Markdown or HTML, or through a user's template.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::analysis::{JudgedResults, Summary};
use crate::report::charts::ScenarioCharts;
use crate::report::report_template::{OutputLanguage, ReportTemplate};
use crate::report::scenario_report::ScenarioReport;
use crate::report::suite_report::{SuiteReport, most_urgent_first};

/// The variables of a report's template. docs/reports.md lists their serialized names, which must
/// not change.
#[derive(Serialize)]
struct ReportVariables<'a> {
    #[serde(flatten)]
    report: ScenarioReport,
    #[serde(rename = "nested")]
    is_in_suite: bool,
    /// The blocks that a user's template defines.
    replaced_blocks: &'a [String],
    /// Only HTML can show charts.
    #[serde(rename = "pictures", skip_serializing_if = "Option::is_none")]
    charts: Option<ScenarioCharts>,
    /// Only users' templates get this, because it is large and the built-in ones do not need it.
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a Summary>,
}

/// The text of `report.md`.
pub fn markdown(results: &JudgedResults) -> Result<String> {
    with_template(results, &ReportTemplate::built_in("report.md.j2"))
}

/// The text of `report.html`.
pub fn html(results: &JudgedResults) -> Result<String> {
    with_template(results, &ReportTemplate::built_in("report.html.j2"))
}

/// Renders `template` once for each scenario. In Markdown and HTML, the reports of a suite's
/// scenarios follow an opening about the whole suite.
pub fn with_template(results: &JudgedResults, template: &ReportTemplate) -> Result<String> {
    let is_html = template.language() == OutputLanguage::Html;
    let is_users_template = !template.is_built_in();
    // The output of a user's template may be read by a program that relies on the suite's order.
    let scenarios = if is_users_template {
        results.members.iter().collect()
    } else {
        most_urgent_first(results)
    };
    let mut scenario_texts = Vec::new();
    for scenario in scenarios {
        scenario_texts.push(template.render(ReportVariables {
            report: ScenarioReport::new(scenario),
            is_in_suite: results.suite.is_some(),
            replaced_blocks: template.replaced_blocks(),
            charts: is_html.then(|| ScenarioCharts::new(scenario)),
            summary: is_users_template.then_some(&scenario.judged.summary),
        })?);
    }

    let Some(suite) = SuiteReport::new(results) else {
        return Ok(scenario_texts.concat());
    };
    let suite_template = match template.language() {
        OutputLanguage::Markdown => ReportTemplate::built_in("suite.md.j2"),
        OutputLanguage::Html => ReportTemplate::built_in("suite.html.j2"),
        OutputLanguage::PlainText => return Ok(scenario_texts.concat()),
    };
    suite_template.render(json!({"suite": suite, "parts": scenario_texts}))
}
