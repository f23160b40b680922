//! Decides one gate on one metric, case and arm.

use super::change::EstimatedChange;
use super::exit_codes::more_frequent_exit_code;
use super::far_worse_runs::OutlierFinding;
use super::looks::ErrorBudget;
use super::optional_steps::less_successful_step;
use super::reasons::{AllowedRegression, GateReason, SampleFlaw};
use super::sample::ArmSample;
use super::sample_pair::SamplePair;
use super::summary::GateResult;
use super::verdict::{Outcome, Verdict};
use crate::manifest::{Gate, Tolerance};

/// Decides the `max_regression` of `gate`. Returns `None` if it has none that suits the metric.
pub fn decide_regression(
    name: &str,
    gate: &Gate,
    pair: SamplePair,
    budget: ErrorBudget,
) -> Option<GateResult> {
    let tolerance = gate.tolerance(&pair.metric().unit).ok().flatten()?;
    let change = EstimatedChange::new(pair, tolerance, budget);
    let reason = regression_reason(pair, change.as_ref(), tolerance);
    let mut result = gate_result(name, pair.arm, reason);
    if result.outcome == Outcome::Pass
        && let Some(change) = &change
    {
        result.outliers = change.runs_far_beyond_baseline();
    }
    Some(result)
}

/// The order of the checks matters: incomplete values can fail a gate, but can never pass it.
fn regression_reason(
    pair: SamplePair,
    change: Option<&EstimatedChange>,
    tolerance: Tolerance,
) -> GateReason {
    let mismatches = pair.baseline_source.mismatches();
    if !mismatches.is_empty() {
        return GateReason::NotComparable(mismatches.to_vec());
    }
    let allowed = AllowedRegression {
        tolerance,
        unit: pair.metric().unit.clone(),
    };
    if let Some(change) = change
        && change.typical_verdict() == Verdict::Worse
    {
        let change = change.measured();
        return GateReason::Regression { change, allowed };
    }
    let outlier_finding = change.and_then(EstimatedChange::outlier_finding);
    if let Some(OutlierFinding::Significant(runs)) = outlier_finding {
        return GateReason::OftenFarWorse(runs);
    }
    if let Some(flaw) = baseline_flaw(pair).or_else(|| arm_flaw(pair.arm, Some(pair.baseline))) {
        return GateReason::FlawedSample(flaw);
    }
    if let Some(OutlierFinding::Suspicious(runs)) = outlier_finding
        && let Some(change) = change
        && change.rules_out_regression()
    {
        return GateReason::MayBeOftenFarWorse {
            change: change.measured(),
            runs,
            is_against_history: pair.baseline_source.is_historical(),
        };
    }
    match change {
        Some(change) if change.rules_out_regression() => GateReason::RegressionRuledOut {
            change: change.measured(),
            allowed,
        },
        Some(change) if change.interval.is_some() => GateReason::Undecided {
            change: change.measured(),
            allowed,
            prospects: change.prospects(),
        },
        _ if pair.baseline_source.is_historical() => GateReason::HistoryTooShort {
            entries: pair.baseline.len(),
        },
        _ => GateReason::TooFewRuns {
            prospects: change.and_then(EstimatedChange::prospects),
        },
    }
}

/// Decides the `min` and `max` of `gate`. Returns `None` if it has none that suit the metric.
///
/// The gate fails if the arm's median (or maximum) is outside the limits, and passes only if every
/// run is within them. `baseline` is `None` if `sample` is itself the baseline.
pub fn decide_bound(
    name: &str,
    gate: &Gate,
    sample: &ArmSample,
    baseline: Option<&ArmSample>,
) -> Option<GateResult> {
    if gate.bound.is_empty() {
        return None;
    }
    let metric = sample.metric;
    let (min, max) = gate.bound.limits(&metric.unit).ok()?;
    let limits = gate.bound.describe(&metric.unit);
    // A lower bound that is below `min` proves nothing, because the true value may be higher.
    let violates_limits = |value: f64| value > max || (value < min && !sample.has_lower_bound());
    let values = sample.values().into_iter();
    let outside = values.filter(|value| !(min..=max).contains(value)).count();

    let reason = if let Some(value) = sample.aggregate()
        && violates_limits(value)
    {
        GateReason::OutOfBounds {
            aggregate: metric.aggregate,
            value,
            unit: metric.unit.clone(),
            limits,
        }
    } else if let Some(flaw) = arm_flaw(sample, baseline) {
        GateReason::FlawedSample(flaw)
    } else if outside == 0 {
        GateReason::WithinBounds { limits }
    } else {
        GateReason::SomeRunsOutOfBounds {
            aggregate: metric.aggregate,
            limits,
            outside,
            total: sample.len(),
        }
    };
    Some(gate_result(name, sample, reason))
}

fn baseline_flaw(pair: SamplePair) -> Option<SampleFlaw> {
    let baseline = pair.baseline;
    // The entries of a history from before a metric last changed have no value for it by design.
    if pair.baseline_source.is_historical()
        && !baseline.is_empty()
        && !baseline.has_lower_bound()
        && !baseline.is_partial()
    {
        return None;
    }
    baseline.flaw()
}

/// Why no gate can pass on the values of the arm that is being judged.
pub fn arm_flaw(sample: &ArmSample, baseline: Option<&ArmSample>) -> Option<SampleFlaw> {
    if let Some(flaw) = sample.flaw() {
        return Some(flaw);
    }
    let baseline = baseline?;
    if sample.failed_runs() > baseline.failed_runs() {
        let arm = sample.arm.into();
        return Some(SampleFlaw::MoreFailuresThanBaseline { arm });
    }
    less_successful_step(sample, baseline).or_else(|| more_frequent_exit_code(sample, baseline))
}

/// Makes `result` inconclusive because of `flaw`, if it is a pass. A failure stands.
pub fn withhold_pass(result: GateResult, flaw: &SampleFlaw) -> GateResult {
    if result.outcome != Outcome::Pass {
        return result;
    }
    GateResult {
        outliers: Vec::new(),
        ..result.with_reason(GateReason::FlawedSample(flaw.clone()))
    }
}

fn gate_result(name: &str, sample: &ArmSample, reason: GateReason) -> GateResult {
    GateResult {
        name: name.into(),
        metric: sample.metric.name.clone(),
        case: sample.case.clone(),
        arm: sample.arm.into(),
        outcome: reason.outcome(),
        cause: reason.cause(),
        advice: reason.advice(),
        runs_needed: reason.runs_needed(),
        outliers: Vec::new(),
        reason,
    }
}
