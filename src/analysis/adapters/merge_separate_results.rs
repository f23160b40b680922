//! Merges a baseline and a candidate that were measured separately into two arms of one experiment.

use indexmap::IndexSet;

use crate::analysis::design::ComparisonSide;
use crate::analysis::reasons::{GapReason, GapSubject, Warning};
use crate::analysis::summary::Gap;
use crate::results::{Case, Metric, RunRecord};

/// Which cases are judged when the two sides do not have the same ones.
#[derive(Clone, Copy, PartialEq)]
pub enum CaseSelection {
    /// Every case of the candidate, as in `apply`, where the manifest says what is to be judged. A
    /// gate on a case that the baseline lacks is inconclusive.
    AllOfCandidate,
    /// The cases that both sides have, as in `compare`. A case that the baseline lacks is not
    /// compared, and a gated case that the candidate lacks prevents a pass.
    Shared,
}

/// The data of one side.
pub struct SideData {
    pub side: ComparisonSide,
    pub metrics: Vec<Metric>,
    pub runs: Vec<RunRecord>,
}

/// The data of both sides together.
pub struct MergedSides {
    pub metrics: Vec<Metric>,
    /// The cases to judge.
    pub cases: Vec<Case>,
    /// The baseline's runs in those cases, and then all of the candidate's. Each has its side's name
    /// as its arm.
    pub runs: Vec<RunRecord>,
    /// One warning for each metric whose unit has changed.
    pub warnings: Vec<Warning>,
    /// The cases that only one side has.
    pub one_sided: Vec<Gap>,
    /// The cases of the baseline that the candidate should have had too, but does not.
    pub missing_cases: Vec<Case>,
    /// The cases of the candidate that are not among those to judge.
    pub new_cases: Vec<Case>,
}

/// A run of a stored baseline, renamed so that its id cannot be that of one of the candidate's
/// runs.
pub fn as_stored_run(run: RunRecord) -> RunRecord {
    RunRecord {
        id: format!("stored-{}", run.id),
        ..run
    }
}

pub fn merge_sides(
    mut baseline: SideData,
    mut candidate: SideData,
    selection: CaseSelection,
) -> MergedSides {
    let warnings = reconcile_metrics(&mut baseline, &mut candidate.metrics);

    let baseline_cases = cases_of(&baseline.runs);
    let mut cases = cases_of(&candidate.runs);
    let mut one_sided = Vec::new();
    let mut missing_cases = Vec::new();
    for case in baseline_cases.difference(&cases) {
        one_sided.push(one_sided_case(case, baseline.side));
        if selection == CaseSelection::Shared {
            missing_cases.push(case.clone());
        }
    }
    for case in cases.difference(&baseline_cases) {
        // The single case of a scenario without a matrix has no name by which to list it.
        if !case.is_empty() {
            one_sided.push(one_sided_case(case, candidate.side));
        }
    }
    let mut new_cases = Vec::new();
    if selection == CaseSelection::Shared {
        new_cases.extend(cases.difference(&baseline_cases).cloned());
        cases.retain(|case| baseline_cases.contains(case));
    }

    let mut runs = runs_as_arm(baseline.runs, baseline.side);
    runs.retain(|run| cases.contains(&run.case));
    runs.reserve_exact(candidate.runs.len());
    runs.extend(runs_as_arm(candidate.runs, candidate.side));
    MergedSides {
        metrics: candidate.metrics,
        cases: cases.into_iter().collect(),
        runs,
        warnings,
        one_sided,
        missing_cases,
        new_cases,
    }
}

/// Drops the baseline's values of each metric whose unit has changed, and returns a warning for it.
///
/// Also adds to `metrics` those that only the baseline has, so that a gate on a metric does not
/// vanish together with the metric. The old metrics of a history are not added.
fn reconcile_metrics(baseline: &mut SideData, metrics: &mut Vec<Metric>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for old in &baseline.metrics {
        match metrics.iter().find(|metric| metric.name == old.name) {
            Some(new) if new.unit != old.unit => {
                warnings.push(Warning::UnitChanged {
                    metric: old.name.clone(),
                    baseline: old.unit.clone(),
                    candidate: new.unit.clone(),
                });
                for run in &mut baseline.runs {
                    run.readings.metrics.shift_remove(&old.name);
                }
            }
            None if baseline.side != ComparisonSide::History => metrics.push(old.clone()),
            _ => {}
        }
    }
    warnings
}

fn cases_of(runs: &[RunRecord]) -> IndexSet<Case> {
    let distinct: IndexSet<&Case> = runs.iter().map(|run| &run.case).collect();
    distinct.into_iter().cloned().collect()
}

fn one_sided_case(case: &Case, side: ComparisonSide) -> Gap {
    Gap {
        subject: GapSubject::Case(case.clone()),
        reason: GapReason::OnlyIn(side),
    }
}

fn runs_as_arm(mut runs: Vec<RunRecord>, side: ComparisonSide) -> Vec<RunRecord> {
    for run in &mut runs {
        run.arm = side.arm_name().into();
    }
    runs
}
