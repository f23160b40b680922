//! JUnit XML. GitLab shows only the text of an element, and other viewers only its `message`, so
//! both have the reason.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::terminal::findings_text;
use crate::analysis::{GateResult, JudgedResults, Outcome, ScenarioResults, Summary};
use crate::report::report_template::ReportTemplate;
use crate::report::scenario_report::ScenarioReport;
use crate::report::sections::gate_explanation;
use crate::report::suite_report::SuiteReport;

const SKIP_REASON: &str = "this host lacks something that it requires";
const NOT_RUN_REASON: &str = "inconclusive: the scenario was not run";

#[derive(Serialize)]
struct TestSuite {
    name: String,
    cases: Vec<TestCase>,
}

#[derive(Serialize)]
struct TestCase {
    name: String,
    /// An inconclusive one is shown as skipped.
    outcome: Outcome,
    message: String,
    text: String,
}

impl TestCase {
    fn new(name: String, outcome: Outcome, reason: String, text: String) -> Self {
        let message = match outcome {
            Outcome::Inconclusive => format!("inconclusive: {reason}"),
            Outcome::Pass | Outcome::Fail => reason,
        };
        Self {
            name,
            outcome,
            message,
            text,
        }
    }

    fn skipped(name: &str, reason: &str) -> Self {
        Self {
            name: name.into(),
            outcome: Outcome::Inconclusive,
            message: reason.into(),
            text: reason.into(),
        }
    }
}

pub fn junit(results: &JudgedResults) -> Result<String> {
    let mut suites: Vec<TestSuite> = results.members.iter().map(test_suite).collect();
    let mut name = suites.first().map(|suite| suite.name.clone());
    if let Some(suite) = SuiteReport::new(results) {
        name = Some(suite.name);
        for name in suite.not_run {
            let cases = vec![TestCase::skipped("outcome", NOT_RUN_REASON)];
            suites.push(TestSuite { name, cases });
        }
    }
    ReportTemplate::built_in("junit.xml.j2").render(json!({"name": name, "suites": suites}))
}

/// A test case for the outcome, one for each gate, and one for each case that a pass skipped.
fn test_suite(scenario: &ScenarioResults) -> TestSuite {
    let report = ScenarioReport::new(scenario);
    let findings = findings_text(&report).trim_end().to_owned();
    let mut cases = vec![TestCase::new(
        "outcome".into(),
        report.outcome,
        report.headline,
        findings,
    )];
    let summary = &scenario.judged.summary;
    cases.extend(summary.gates.iter().map(|gate| gate_case(summary, gate)));
    for subject in &report.skipped {
        cases.push(TestCase::skipped(subject, SKIP_REASON));
    }
    TestSuite {
        name: report.name,
        cases,
    }
}

fn gate_case(summary: &Summary, gate: &GateResult) -> TestCase {
    // CI systems follow a test from one pipeline to the next by this name.
    let mut name = format!("gate {}: {} of {}", gate.name, gate.metric, gate.arm);
    for (variable, value) in &gate.case.0 {
        name += &format!(
            ", {variable}={}",
            minijinja::Value::from(minijinja::value::Serde(value))
        );
    }
    TestCase::new(
        name,
        gate.outcome,
        gate.reason.to_string(),
        gate_explanation(summary, gate),
    )
}
