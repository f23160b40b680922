//! Decides the outcome of a whole scenario from its gates and its runs.

use indexmap::IndexSet;

use super::experiment::Experiment;
use super::reasons::{FailedRuns, GateNames, OutcomeReason, SkippedSubjects};
use super::run_groups::RunGroups;
use super::summary::GateResult;
use super::verdict::{InconclusiveCause, Outcome};
use crate::results::{Case, RunStatus};

/// The reason that decides the outcome. Any failure comes first, and a pass is reached only when
/// nothing makes the results inconclusive.
pub fn decide_outcome(
    experiment: &Experiment,
    groups: &RunGroups,
    gates: &[GateResult],
) -> OutcomeReason {
    let failed_gates = gates_with_outcome(gates, Outcome::Fail);
    match (failed_gates, excess_failed_runs(experiment, groups)) {
        (Some(gates), Some(runs)) => return OutcomeReason::GatesAndRunsFailed(gates, runs),
        (Some(gates), None) => return OutcomeReason::GatesFailed(gates),
        (None, Some(runs)) => return OutcomeReason::RunsFailed(runs),
        (None, None) => {}
    }

    let pairing = experiment.baseline.pairing();
    if pairing.is_some_and(|pairing| pairing.candidate_is_unfinished) {
        return OutcomeReason::Unfinished;
    }
    // A damaged file is no pass even if nothing is gated.
    let has_gates = !experiment.design.gates.is_empty();
    let mut unjudged = pairing.iter().flat_map(|pairing| &pairing.unjudged);
    if let Some(results) = unjudged.find(|results| has_gates || results.is_damage()) {
        return OutcomeReason::ResultsUnjudged(results.clone());
    }
    if let Some(deficiency) = groups.first_deficiency() {
        return deficiency;
    }
    if let Some(undecided) = gates_with_outcome(gates, Outcome::Inconclusive) {
        if gates.iter().any(|gate| awaits_more_rounds(gate, groups)) {
            return OutcomeReason::Unfinished;
        }
        return OutcomeReason::GatesUndecided(undecided);
    }

    if experiment.provenance.smoke {
        return OutcomeReason::SmokeTestRan;
    }
    if !has_gates {
        return reason_to_pass(None, groups);
    }
    let Some(passed) = gates_with_outcome(gates, Outcome::Pass) else {
        return OutcomeReason::NothingToJudge;
    };
    if let Some(case) = missing_gated_case(experiment) {
        return OutcomeReason::GatedCaseMissing {
            case: case.clone(),
            only_in: experiment.baseline.side(),
        };
    }
    reason_to_pass(Some(passed), groups)
}

/// Why the outcome is inconclusive, if it is. The cause is noise only if nothing else stands against
/// a pass.
pub fn inconclusive_cause(
    experiment: &Experiment,
    groups: &RunGroups,
    gates: &[GateResult],
) -> Option<InconclusiveCause> {
    let reason = decide_outcome(experiment, groups, gates);
    if !matches!(reason, OutcomeReason::GatesUndecided(_)) {
        return reason.cause();
    }
    let mut causes = gates.iter().filter_map(|gate| gate.cause);
    if let Some(cause) = causes.find(|cause| *cause != InconclusiveCause::Noise) {
        return Some(cause);
    }
    if missing_gated_case(experiment).is_some() {
        return Some(InconclusiveCause::NotMeasured);
    }
    Some(InconclusiveCause::Noise)
}

/// Whether the `apply` would have gone on for the sake of `gate`. With the t-test, every round ends
/// at a look, so this is the only sign that it was stopped early.
fn awaits_more_rounds(gate: &GateResult, groups: &RunGroups) -> bool {
    let budget = groups.error_budget(&gate.case);
    gate.runs_needed.is_some() && budget.is_interim && budget.is_one_sided
}

/// `passed` is `None` if the scenario has no gates.
fn reason_to_pass(passed: Option<GateNames>, groups: &RunGroups) -> OutcomeReason {
    let skipped = groups.skipped();
    if !skipped.is_empty() {
        let skipped = SkippedSubjects(skipped);
        return OutcomeReason::PassedWithSkips { passed, skipped };
    }
    passed.map_or(OutcomeReason::NoGates, OutcomeReason::GatesPassed)
}

/// The gates that have `outcome` on some metric, case or arm. `None` if there are none.
fn gates_with_outcome(gates: &[GateResult], outcome: Outcome) -> Option<GateNames> {
    let names: IndexSet<&String> = gates
        .iter()
        .filter(|gate| gate.outcome == outcome)
        .map(|gate| &gate.name)
        .collect();
    if names.is_empty() {
        return None;
    }
    Some(GateNames(names.into_iter().cloned().collect()))
}

/// The failed runs, if they are more than the design allows. A stored baseline's do not count.
fn excess_failed_runs(experiment: &Experiment, groups: &RunGroups) -> Option<FailedRuns> {
    let runs = experiment.runs.iter();
    let runs = runs.filter(|run| groups.is_measured_now(&run.arm));
    let total = runs.clone().count();
    let failed = runs.filter(|run| run.status == RunStatus::Failed).count();
    let is_excessive = failed > experiment.design.allowed_failures as usize;
    is_excessive.then_some(FailedRuns { failed, total })
}

/// A case that a gate covers and that the candidate has lost. A gate must not pass merely because
/// the benchmark that would fail it is gone.
fn missing_gated_case(experiment: &Experiment) -> Option<&Case> {
    let gates = &experiment.design.gates;
    let mut missing_cases = experiment.baseline.pairing()?.missing_cases.iter();
    missing_cases.find(|case| gates.values().any(|gate| gate.covers(case)))
}
