//! Deciding one gate on one metric, case and arm.

use super::comparison::{Budget, Change, Pair};
use super::evidence::Sample;
use super::{GateResult, Outcome, Verdict};
use crate::manifest::{Gate, Tolerance};
use crate::results::Aggregate;
use crate::stats::MIN_HISTORY_ENTRIES;
use crate::units::{Scale, Unit, format_value};

/// A run is listed beside a pass when it is beyond the baseline's worst by this share, and by the tolerance.
const FAR: f64 = 0.25;

fn result(name: &str, sample: &Sample, (outcome, why): (Outcome, String)) -> GateResult {
    let (metric, case, arm) = (
        sample.metric.name.clone(),
        sample.case.clone(),
        sample.arm.into(),
    );
    GateResult {
        name: name.into(),
        metric,
        case,
        arm,
        outcome,
        why,
        outliers: Vec::new(),
        runs_needed: None,
    }
}

/// The runs that failed are missing from the values, and may be the very ones that cost most.
fn blocked(sample: &Sample, baseline: Option<&Sample>) -> Option<String> {
    let more_failures = baseline.is_some_and(|baseline| sample.failures() > baseline.failures());
    sample.flaw().or_else(|| {
        more_failures.then(|| format!("{} failed more often than the baseline", sample.arm))
    })
}

/// `mismatches` are what differs between the two sides besides the build.
pub fn regression(
    name: &str,
    gate: &Gate,
    pair: &Pair,
    budget: Budget,
    mismatches: &[String],
) -> Option<GateResult> {
    let unit = &pair.arm.metric.unit;
    let tolerance = gate.tolerance(unit).ok()??;
    let allowed = match tolerance {
        Tolerance::Relative(share) => format_value((share * 1e8).round() / 1e6, &Unit::percent()),
        Tolerance::Absolute(amount) => Scale::new(unit, amount)
            .format_difference(amount)
            .replace('+', ""),
    };
    let (change, mut runs_needed) = (pair.change(tolerance, budget), None);
    let decision = match (
        &change,
        pair.baseline_flaw()
            .or_else(|| blocked(pair.arm, Some(pair.baseline))),
    ) {
        _ if !mismatches.is_empty() => (
            Outcome::Inconclusive,
            format!("more than the build differs: {}", mismatches.join("; ")),
        ),
        (Some(change), _) if change.verdict() == Verdict::Worse => (
            Outcome::Fail,
            format!(
                "{} is a regression of more than {allowed}",
                change.describe()
            ),
        ),
        (Some(change), None) if change.is_tolerable() => (
            Outcome::Pass,
            format!(
                "{} rules out a regression of more than {allowed}",
                change.describe()
            ),
        ),
        (Some(change), None) if change.interval.is_none() && pair.history => {
            let entries = pair.baseline.values.len();
            let why = format!(
                "it needs {MIN_HISTORY_ENTRIES} entries since the metric last changed, and the history has {entries}"
            );
            (Outcome::Inconclusive, why)
        }
        (Some(change), None) => {
            let mut why = match change.interval {
                Some(_) => format!(
                    "{} neither shows nor rules out a regression of more than {allowed}",
                    change.describe()
                ),
                None => "too few usable runs give no interval".into(),
            };
            if let Some((detectable, needed)) = change.prospects() {
                let could =
                    detectable.map_or("no regression".into(), |size| format!("one of {size}"));
                why += &format!(
                    "; these runs could have detected {could}, and about {needed} an arm should decide it"
                );
                runs_needed = Some(needed);
            }
            (Outcome::Inconclusive, why)
        }
        (_, flaw) => (Outcome::Inconclusive, flaw.unwrap_or_default()),
    };
    let mut result = GateResult {
        runs_needed,
        ..result(name, pair.arm, decision)
    };
    if let Some(change) = change.filter(|_| result.outcome == Outcome::Pass) {
        result.outliers = outliers(pair, &change);
    }
    Some(result)
}

/// The gate judges the typical run, so a rare bad one does not move it.
fn outliers(pair: &Pair, change: &Change) -> Vec<String> {
    let badness = |value: f64| change.badness(value);
    let worst = pair
        .baseline
        .values
        .iter()
        .copied()
        .map(badness)
        .fold(f64::NEG_INFINITY, f64::max);
    let far = worst + change.limit_at(worst).max(FAR * worst.abs());
    pair.arm
        .by_run()
        .filter(|(_, value)| badness(*value) > far)
        .map(|(run, _)| run.id.clone())
        .collect()
}

pub fn bound(
    name: &str,
    gate: &Gate,
    sample: &Sample,
    baseline: Option<&Sample>,
) -> Option<GateResult> {
    let unit = &sample.metric.unit;
    let (min, max) = gate
        .bound
        .limits(unit)
        .ok()
        .filter(|_| !gate.bound.is_empty())?;
    let limits = gate.bound.describe(unit);
    let typical = if sample.metric.aggregate == Aggregate::Max {
        "largest"
    } else {
        "median"
    };
    let outside = sample
        .values
        .iter()
        .filter(|value| !(min..=max).contains(value))
        .count();
    let decision = match (sample.typical(), blocked(sample, baseline)) {
        (Some(median), _) if median > max || median < min && sample.lower_bound().is_none() => (
            Outcome::Fail,
            format!(
                "the {typical} is {}, and must be {limits}",
                format_value(median, unit)
            ),
        ),
        (_, Some(why)) => (Outcome::Inconclusive, why),
        _ if outside == 0 => (Outcome::Pass, format!("every run is {limits}")),
        _ => (
            Outcome::Inconclusive,
            format!(
                "the {typical} is {limits}, but {outside} of {} runs are not",
                sample.values.len()
            ),
        ),
    };
    Some(result(name, sample, decision))
}
