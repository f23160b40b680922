//! Judges a suite: its overall outcome, and whether it meets its minimums for publishing figures.

use schemars::JsonSchema;
use serde::Serialize;

use super::evaluate::JudgedScenario;
use super::reasons::serialize::as_texts;
use super::reasons::{PublicationBlocker, Shortfall};
use super::summary::Summary;
use super::verdict::Outcome;
use crate::manifest::{Minimums, Suite};
use crate::results::{FORMAT, RunRecord, RunStatus};

/// The results of a suite: its outcome, whether its results may be published, and the summary of
/// each scenario.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(title = "runner suite summary")]
pub struct SuiteSummary<'a> {
    pub format: u32,
    pub suite: String,
    /// The worst outcome of any scenario. A scenario that was not run counts as inconclusive.
    pub outcome: Outcome,
    /// The scenarios that passed although some of their cases or arms were skipped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub passed_with_skips: Vec<String>,
    pub publishable: bool,
    /// The reasons why the figures may not be published, one sentence for each.
    #[serde(serialize_with = "as_texts")]
    #[schemars(with = "Vec<String>")]
    pub missing: Vec<PublicationBlocker>,
    pub scenarios: Vec<&'a Summary>,
}

/// `members` are the scenarios that were run, each with its name in the suite.
pub fn judge_suite<'a>(
    suite_name: &str,
    suite: &Suite,
    members: &[(&str, &'a JudgedScenario)],
) -> SuiteSummary<'a> {
    let mut outcomes = Vec::new();
    let mut missing = Vec::new();
    for name in suite.scenarios.keys() {
        let member = members.iter().find(|(member_name, _)| member_name == name);
        let (outcome, shortfalls) = match member {
            Some((_, judged)) => (judged.summary.outcome, shortfalls(judged, &suite.minimums)),
            None => (Outcome::Inconclusive, vec![Shortfall::NotRun]),
        };
        outcomes.push(outcome);
        for shortfall in shortfalls {
            missing.push(PublicationBlocker {
                scenario: name.clone(),
                shortfall,
            });
        }
    }
    let passed_with_skips = members
        .iter()
        .filter(|(_, judged)| !judged.summary.reason.skipped().is_empty())
        .map(|(name, _)| name.to_string())
        .collect();
    SuiteSummary {
        passed_with_skips,
        format: FORMAT,
        suite: suite_name.into(),
        outcome: worst_outcome(&outcomes),
        publishable: missing.is_empty(),
        missing,
        scenarios: members.iter().map(|(_, judged)| &judged.summary).collect(),
    }
}

fn worst_outcome(outcomes: &[Outcome]) -> Outcome {
    if outcomes.contains(&Outcome::Fail) {
        Outcome::Fail
    } else if outcomes.contains(&Outcome::Inconclusive) {
        Outcome::Inconclusive
    } else {
        Outcome::Pass
    }
}

/// Every way in which one scenario's results miss `minimums`.
fn shortfalls(judged: &JudgedScenario, minimums: &Minimums) -> Vec<Shortfall> {
    let summary = &judged.summary;
    let arms = judged.design.arms.names();
    let mut shortfalls = arms_with_too_few_runs(judged, minimums.runs);
    shortfalls.extend(too_short_window(summary, minimums));
    if minimums.interleaved && (arms.len() < 2 || !summary.interleaved) {
        shortfalls.push(Shortfall::NotInterleaved);
    }
    if minimums.hashes {
        for arm in arms {
            let mut fingerprints = summary.provenance.artifacts.iter();
            if !fingerprints.any(|fingerprint| fingerprint.name == arm) {
                shortfalls.push(Shortfall::NoHash { arm: arm.into() });
            }
        }
    }
    if minimums.checks {
        if !judged.info.checks_every_run {
            shortfalls.push(Shortfall::NoCheck);
        }
        let failed_runs = runs_with_status(summary, RunStatus::Failed);
        let ids: Vec<String> = failed_runs.map(|run| run.id.clone()).collect();
        if !ids.is_empty() {
            shortfalls.push(Shortfall::RunsFailed { ids });
        }
    }
    shortfalls
}

fn arms_with_too_few_runs(judged: &JudgedScenario, required: u32) -> Vec<Shortfall> {
    let mut shortfalls = Vec::new();
    for case in &judged.design.cases {
        for arm in judged.design.arms.names() {
            let usable = runs_with_status(&judged.summary, RunStatus::Ok)
                .filter(|run| run.arm == arm && run.case == *case)
                .count();
            if usable < required as usize {
                shortfalls.push(Shortfall::TooFewRuns {
                    arm: arm.into(),
                    case: case.clone(),
                    usable,
                    required,
                });
            }
        }
    }
    shortfalls
}

/// The shortest measured window of any usable run, if it is shorter than `minimums` allow.
fn too_short_window(summary: &Summary, minimums: &Minimums) -> Option<Shortfall> {
    let shortest = runs_with_status(summary, RunStatus::Ok)
        .flat_map(|run| &run.windows)
        .min_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
    if shortest.seconds >= minimums.steady.0.as_secs_f64() {
        return None;
    }
    Some(Shortfall::WindowTooShort {
        phase: shortest.phase.clone(),
        seconds: shortest.seconds,
        required: minimums.steady,
    })
}

fn runs_with_status(summary: &Summary, status: RunStatus) -> impl Iterator<Item = &RunRecord> {
    summary.runs.iter().filter(move |run| run.status == status)
}
