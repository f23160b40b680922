//! What a control arm shows of the host's drift, and whether the arms did the same work.

use super::comparison::DEFAULT_TOLERANCE;
use super::evidence::Sample;
use super::summary::{Band, Drift};
use crate::manifest::Tolerance;
use crate::units::format_value;

/// Arms whose token counts differ by more than this did unequal work.
const SAME_WORK: f64 = 0.02;

/// The control's distance from the baseline, and at least the tolerance.
pub fn band(baseline: &Sample, control: &Sample, tolerance: Option<Tolerance>) -> Option<Drift> {
    let (level, again) = (baseline.typical()?, control.typical()?);
    let least = match tolerance.unwrap_or(DEFAULT_TOLERANCE) {
        Tolerance::Relative(share) => share * level.abs(),
        Tolerance::Absolute(amount) => amount,
    };
    let reach = (again - level).abs().max(least);
    Some(Drift {
        metric: baseline.metric.name.clone(),
        case: baseline.case.clone(),
        baseline: level,
        control: again,
        band: [level - reach, level + reach],
    })
}

impl Drift {
    /// `None` where a lower bound leaves it open.
    pub(super) fn place(&self, baseline: &Sample, arm: &Sample) -> Option<Band> {
        let (value, [low, high]) = (arm.typical()?, self.band);
        let slack = (high - low) * 1e-9;
        let inside = (low - slack..=high + slack).contains(&value);
        let whole = baseline.lower_bound().or(arm.lower_bound()).is_none();
        whole.then_some(if inside { Band::Inside } else { Band::Outside })
    }
}

pub fn unequal_work(baseline: &Sample, arm: &Sample) -> Option<String> {
    let metric = Some(arm.metric).filter(|metric| metric.work)?;
    let (theirs, ours) = (baseline.typical()?, arm.typical()?);
    ((ours - theirs).abs() > (SAME_WORK * theirs).max(1.0)).then(|| {
        format!(
            "{} and {} did unequal work: {} is {} against {}.",
            arm.case.qualify(arm.arm),
            baseline.arm,
            metric.name,
            format_value(ours, &metric.unit),
            format_value(theirs, &metric.unit),
        )
    })
}
