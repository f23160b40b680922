//! Whether a suite's figures meet the minimums that it states for publishing them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{JudgedScenario, Outcome, Summary};
use crate::manifest::{Minimums, Scenario, Suite};
use crate::results::{FORMAT, RunStatus};
use crate::units::{Unit, format_value};

/// What one `apply` of a suite found.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(title = "runner suite summary")]
pub struct SuiteSummary<'a> {
    pub format: u32,
    pub suite: String,
    /// The worst of the scenarios'. One that was not run is inconclusive.
    pub outcome: Outcome,
    pub publishable: bool,
    /// What stands in the way of publishing, a sentence each.
    pub missing: Vec<String>,
    pub scenarios: Vec<&'a Summary>,
}

/// `parts` has the members that were run, by name.
pub fn judge_suite<'a>(
    scenario: &Scenario,
    suite: &Suite,
    parts: &[(&str, &'a JudgedScenario)],
) -> SuiteSummary<'a> {
    let (mut missing, mut outcomes) = (Vec::new(), Vec::new());
    for name in suite.scenarios.keys() {
        let part = parts
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, judged)| *judged);
        outcomes.push(part.map_or(Outcome::Inconclusive, |judged| judged.summary.outcome));
        let lacks = part.map_or(vec!["it was not run".into()], |judged| {
            shortfalls(judged, &suite.minimums)
        });
        missing.extend(lacks.into_iter().map(|what| format!("{name}: {what}.")));
    }
    let worst = [Outcome::Fail, Outcome::Inconclusive]
        .into_iter()
        .find(|bad| outcomes.contains(bad));
    SuiteSummary {
        format: FORMAT,
        suite: scenario.name.clone(),
        outcome: worst.unwrap_or(Outcome::Pass),
        publishable: missing.is_empty(),
        missing,
        scenarios: parts.iter().map(|(_, judged)| &judged.summary).collect(),
    }
}

fn shortfalls(
    JudgedScenario { scenario, summary }: &JudgedScenario,
    minimums: &Minimums,
) -> Vec<String> {
    let mut found = Vec::new();
    let with = |status| summary.runs.iter().filter(move |run| run.status == status);
    for case in scenario.cases() {
        for arm in scenario.arms() {
            let usable = with(RunStatus::Ok)
                .filter(|run| run.arm == arm && run.case == case)
                .count();
            let why = format!(
                "{} has {usable} of the {} usable runs that it needs",
                case.qualify(arm),
                minimums.runs
            );
            found.extend((usable < minimums.runs as usize).then_some(why));
        }
    }
    let shortest = with(RunStatus::Ok)
        .flat_map(|run| &run.windows)
        .min_by(|a, b| a.seconds.total_cmp(&b.seconds));
    if let Some(window) = shortest.filter(|window| window.seconds < minimums.steady.0.as_secs_f64())
    {
        let phase = window
            .phase
            .as_ref()
            .map_or("the window".into(), |phase| format!("the phase {phase}"));
        found.push(format!(
            "{phase} lasted {}, and must last {}",
            format_value(window.seconds, &Unit::seconds()),
            minimums.steady
        ));
    }
    if minimums.interleaved && (scenario.arms().len() < 2 || !summary.interleaved) {
        found.push("no two arms were run in turns".into());
    }
    let unhashed = scenario.arms().into_iter().filter(|arm| {
        summary
            .provenance
            .artifacts
            .iter()
            .all(|print| print.name != *arm)
    });
    found.extend(
        unhashed
            .filter(|_| minimums.hashes)
            .map(|arm| format!("no hash is recorded for {arm}, which has no `path`")),
    );
    if minimums.checks {
        let always = scenario
            .step_checks()
            .any(|(_, check)| check.step.when.is_none() && !check.step.optional);
        let is_checked = always || scenario.bound_checks().next().is_some();
        found.extend(
            (!is_checked).then(|| "no check shows that the app worked in every run".into()),
        );
        let failed: Vec<&str> = with(RunStatus::Failed).map(|run| &*run.id).collect();
        found.extend(
            (!failed.is_empty()).then(|| format!("these runs failed: {}", failed.join(", "))),
        );
    }
    found
}
