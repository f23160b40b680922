//! Runs the checks that need the list of a scenario's metrics.

use super::gates::{check_bound_checks, check_gates, check_gates_can_fail, unknown_metric_message};
use super::names::check_names;
use crate::manifest::arm_case::ArmCase;
use crate::manifest::derived_metrics::declare_derived;
use crate::manifest::key_path::key_path;
use crate::manifest::metric_catalog::MetricCatalog;
use crate::manifest::problem::{MAX_REPORTED_PROBLEMS, Problem};
use crate::manifest::types::Scenario;
use crate::results::MetricIndex;

/// What the candidates will be compared with.
#[derive(Clone, Copy, PartialEq)]
pub enum BaselineOrigin {
    /// An arm that is measured along with them.
    Arm,
    /// Earlier results or a history, whose number of runs is not known yet.
    StoredResults,
}

/// Checks that the metrics have distinct names, and that every reference to a metric finds one with
/// a fitting unit.
pub fn check_metrics(
    scenario: &Scenario,
    arm_cases: &[ArmCase],
    baseline: BaselineOrigin,
) -> Vec<Problem> {
    let Some((first, other_arm_cases)) = arm_cases.split_first() else {
        return Vec::new();
    };
    let catalog = MetricCatalog::build(scenario, None, &first.scope);
    let mut problems = catalog.problems.clone();
    problems.extend(check_names(scenario, &catalog.entries));
    // An invalid derived metric is missing from the catalog, so a gate on it would get a misleading
    // "there is no metric".
    if !catalog.problems.is_empty() {
        return problems;
    }
    let metrics = MetricIndex::of(&catalog.metrics());
    problems.extend(check_derived(scenario, &metrics, other_arm_cases));
    problems.extend(check_headline(scenario, &metrics));
    problems.extend(check_bound_checks(scenario, &metrics));
    problems.extend(check_gates(&scenario.gates, &scenario.cases(), &metrics));
    if baseline == BaselineOrigin::Arm {
        problems.extend(check_gates_can_fail(scenario, &metrics));
    }
    problems
}

/// A derived metric may use variables, which differ between arms and cases. This reports the first
/// of `arm_cases` in which each one is invalid.
fn check_derived(
    scenario: &Scenario,
    metrics: &MetricIndex,
    arm_cases: &[ArmCase],
) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, derived) in &scenario.derived {
        if !derived.uses_constants() {
            continue;
        }
        for arm_case in arm_cases {
            if let Err(problem) = declare_derived(scenario, name, metrics, &arm_case.scope) {
                problems.push(problem);
                break;
            }
        }
    }
    problems
}

fn check_headline(scenario: &Scenario, metrics: &MetricIndex) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, name) in scenario.headline.iter().enumerate() {
        if metrics.positions(name).is_empty() && problems.len() < MAX_REPORTED_PROBLEMS {
            let message = unknown_metric_message(name, metrics);
            problems.push(Problem::new(key_path!["headline", index], message));
        }
    }
    problems
}
