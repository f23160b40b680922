//! The drift band: how far a metric moves between two arms of the same build.

use super::change::{DEFAULT_TOLERANCE, SamplePair};
use super::sample::ArmSample;
use super::summary::Drift;
use super::verdict::Band;
use crate::manifest::Tolerance;

/// A band is widened by this fraction of its width, so that rounding cannot put the control, which
/// may define its edge, outside it.
const EDGE_SLACK: f64 = 1e-9;

/// The band around the baseline that reaches as far as the control, and at least as far as the
/// tolerance. Returns `None` if either arm has no values.
pub fn measure_drift(
    baseline: &ArmSample,
    control: &ArmSample,
    gate_tolerance: Option<Tolerance>,
) -> Option<Drift> {
    let baseline_level = baseline.aggregate()?;
    let control_level = control.aggregate()?;
    let min_half_width = match gate_tolerance.unwrap_or(DEFAULT_TOLERANCE) {
        Tolerance::Relative(fraction) => fraction * baseline_level.abs(),
        Tolerance::Absolute(amount) => amount,
    };
    let half_width = (control_level - baseline_level).abs().max(min_half_width);
    Some(Drift {
        metric: baseline.metric.name.clone(),
        case: baseline.case.clone(),
        baseline: baseline_level,
        control: control_level,
        band: [baseline_level - half_width, baseline_level + half_width],
    })
}

/// Whether the arm of `pair` is inside the band. Returns `None` if the arm has no values, or if an
/// incomplete value on either side leaves the answer open.
pub fn place_in_band(drift: &Drift, pair: SamplePair) -> Option<Band> {
    let is_incomplete = |sample: &ArmSample| sample.has_lower_bound() || sample.is_partial();
    if is_incomplete(pair.baseline) || is_incomplete(pair.arm) {
        return None;
    }
    let [low, high] = drift.band;
    let slack = (high - low) * EDGE_SLACK;
    if (low - slack..=high + slack).contains(&pair.arm.aggregate()?) {
        Some(Band::Inside)
    } else {
        Some(Band::Outside)
    }
}
