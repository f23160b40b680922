//! Checks that two arms did the same amount of work, without which their costs cannot be compared.

use super::change::SamplePair;
use super::reasons::Warning;

/// Arms did unequal work if their counts differ by more than this fraction, and by more than 1.
const MAX_WORK_DIFFERENCE: f64 = 0.02;

/// A warning if the metric of `pair` counts work, such as tokens, and the two arms differ in it.
pub fn unequal_work_warning(pair: SamplePair) -> Option<Warning> {
    let metric = pair.metric();
    if !metric.work {
        return None;
    }
    let baseline_amount = pair.baseline.aggregate()?;
    let arm_amount = pair.arm.aggregate()?;
    let allowed = (MAX_WORK_DIFFERENCE * baseline_amount).max(1.0);
    if (arm_amount - baseline_amount).abs() <= allowed {
        return None;
    }
    Some(Warning::UnequalWork {
        metric: metric.name.clone(),
        unit: metric.unit.clone(),
        case: pair.arm.case.clone(),
        arm: pair.arm.arm.into(),
        arm_amount,
        baseline: pair.baseline.arm.into(),
        baseline_amount,
    })
}
