//! Checks that two arms did the same amount of work, without which their costs cannot be compared.

use super::change::{DEFAULT_TOLERANCE, ErrorBudget, EstimatedChange, SamplePair};
use super::reasons::{SampleFlaw, Warning, WorkDifference};
use super::verdict::Verdict;
use crate::manifest::Tolerance;
use crate::results::{Better, Metric};

/// Arms did unequal work if their counts differ by more than this fraction, and by more than 1.
const MAX_WORK_DIFFERENCE: f64 = 0.02;

/// A warning if the metric of `pair` counts work, such as tokens, and the two arms differ in it.
pub fn unequal_work_warning(pair: SamplePair) -> Option<Warning> {
    Some(Warning::UnequalWork {
        difference: unequal_amounts(pair)?,
        case: pair.arm.case.clone(),
        arm: pair.arm.arm.into(),
        baseline: pair.baseline.arm.into(),
    })
}

/// Why the arm of `pair` may look cheaper only because it did less than the baseline. `metrics` are
/// all those of the experiment, and `gate_tolerance` is that of the metric of `pair`.
pub fn less_work(
    pair: SamplePair,
    metrics: &[Metric],
    gate_tolerance: Option<Tolerance>,
) -> Option<SampleFlaw> {
    for metric in metrics {
        if !metric.work && !counts_work_behind(metric, pair.metric()) {
            continue;
        }
        let baseline = pair.baseline.for_metric(metric);
        let arm = pair.arm.for_metric(metric);
        let amounts = SamplePair {
            baseline: &baseline,
            arm: &arm,
            ..pair
        };
        let flaw = if metric.work {
            smaller_amount(amounts)
        } else {
            fewer_completions(amounts, gate_tolerance)
        };
        if flaw.is_some() {
            return flaw;
        }
    }
    None
}

/// Whether `count` is the number of steps that were completed for the cost per second `cost`. Under
/// a load that repeats until the window closes, a slower app completes fewer at the same `cpu`.
fn counts_work_behind(count: &Metric, cost: &Metric) -> bool {
    cost.is_cost_rate()
        && count.phase == cost.phase
        && count.better == Better::Higher
        && last_name_part(&count.name) == "count"
}

/// The number of completions is as noisy as their durations, so it is tested like any other metric.
fn fewer_completions(counts: SamplePair, gate_tolerance: Option<Tolerance>) -> Option<SampleFlaw> {
    let tolerance = match gate_tolerance {
        Some(relative @ Tolerance::Relative(_)) => relative,
        Some(Tolerance::Absolute(_)) | None => DEFAULT_TOLERANCE,
    };
    if EstimatedChange::new(counts, tolerance, ErrorBudget::UNCORRECTED)?.verdict()
        != Verdict::Worse
    {
        return None;
    }
    Some(SampleFlaw::LessWork {
        arm: counts.arm.arm.into(),
        difference: amounts_of(counts)?,
    })
}

fn smaller_amount(amounts: SamplePair) -> Option<SampleFlaw> {
    let metric = amounts.metric();
    // Cached tokens are the only count of work that was saved, and not of work that was done.
    let counts_savings =
        last_name_part(metric.family.as_ref().unwrap_or(&metric.name)) == "cached_tokens";
    let arm = amounts.arm.arm.into();
    if amounts.arm.is_empty() && !amounts.baseline.is_empty() && !counts_savings {
        let metric = metric.name.clone();
        return Some(SampleFlaw::UnknownWork { arm, metric });
    }
    let difference = unequal_amounts(amounts)?;
    let did_less = if counts_savings {
        difference.arm_amount > difference.baseline_amount
    } else {
        difference.arm_amount < difference.baseline_amount
    };
    did_less.then_some(SampleFlaw::LessWork { arm, difference })
}

/// The two amounts, if the metric of `pair` counts work and they differ.
fn unequal_amounts(pair: SamplePair) -> Option<WorkDifference> {
    if !pair.metric().work {
        return None;
    }
    let amounts = amounts_of(pair)?;
    let allowed = (MAX_WORK_DIFFERENCE * amounts.baseline_amount).max(1.0);
    let is_unequal = (amounts.arm_amount - amounts.baseline_amount).abs() > allowed;
    is_unequal.then_some(amounts)
}

fn amounts_of(pair: SamplePair) -> Option<WorkDifference> {
    Some(WorkDifference {
        metric: pair.metric().name.clone(),
        unit: pair.metric().unit.clone(),
        arm_amount: pair.arm.aggregate()?,
        baseline_amount: pair.baseline.aggregate()?,
    })
}

fn last_name_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
