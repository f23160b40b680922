//! One arm against the baseline on one metric: the change, its interval and the verdict.

use super::evidence::Sample;
use super::{Comparison, Verdict};
use crate::manifest::Tolerance;
use crate::results::Better;
use crate::stats::{ERROR_BUDGET, Shift, median, p_value};
use crate::units::{Scale, percent_change};

pub const DEFAULT_TOLERANCE: Tolerance = Tolerance::Relative(0.05);
/// 105 against 100 is 5%, whatever the last bit of the division says.
const ROUNDING: f64 = 1e-12;

pub struct Pair<'a> {
    pub baseline: &'a Sample<'a>,
    pub arm: &'a Sample<'a>,
}

/// A change on the scale of a tolerance: a fraction, or the metric's unit.
pub struct Change<'a> {
    pair: &'a Pair<'a>,
    shift: Shift,
    relative: bool,
    pub estimate: f64,
    /// At 95%.
    pub interval: Option<[f64; 2]>,
    limit: f64,
}

impl<'a> Pair<'a> {
    /// `None` when either side has no value.
    pub fn change(&'a self, tolerance: Tolerance) -> Option<Change<'a>> {
        let (from, to) = (&self.baseline.values, &self.arm.values);
        let (shift, relative, limit) = match (tolerance, Shift::relative(from, to)) {
            (Tolerance::Relative(share), Some(ratio)) => (ratio, true, share),
            (Tolerance::Relative(share), None) => {
                (Shift::difference(from, to)?, false, share * median(from)?.abs())
            }
            (Tolerance::Absolute(amount), _) => (Shift::difference(from, to)?, false, amount),
        };
        let mut change = Change {
            pair: self,
            estimate: shift.estimate(),
            shift,
            relative,
            interval: None,
            limit: limit * (1.0 + ROUNDING),
        };
        change.interval = change.interval_at(ERROR_BUDGET);
        Some(change)
    }

    /// `gate` is a regression gate's tolerance, and `alpha` its share of the error budget.
    pub fn compare(&self, gate: Option<Tolerance>, alpha: f64) -> Option<Comparison> {
        let (baseline, arm) = (self.baseline, self.arm);
        let medians = [median(&baseline.values)?, median(&arm.values)?];
        let (share, difference) = (self.change(DEFAULT_TOLERANCE)?, self.change(Tolerance::Absolute(0.0))?);
        let base = if share.relative { 1.0 } else { medians[0].abs() };
        Some(Comparison {
            metric: arm.metric.name.clone(),
            case: arm.case.clone(),
            baseline: baseline.arm.into(),
            arm: arm.arm.into(),
            n: [baseline.values.len(), arm.values.len()],
            medians,
            change: (base > 0.0).then(|| share.estimate / base),
            interval: share.interval.filter(|_| base > 0.0).map(|ends| ends.map(|end| end / base)),
            difference: difference.estimate,
            difference_interval: difference.interval,
            p: p_value(&baseline.values, &arm.values).filter(|_| !arm.metric.deterministic),
            verdict: match gate {
                Some(tolerance) => self.change(tolerance)?.verdict(alpha),
                None => share.verdict(ERROR_BUDGET),
            },
            gated: gate.is_some(),
            band: None,
        })
    }
}

impl Change<'_> {
    fn interval_at(&self, alpha: f64) -> Option<[f64; 2]> {
        if self.pair.arm.metric.deterministic {
            Some(self.shift.extremes())
        } else {
            self.shift.interval(alpha)
        }
    }

    /// `better` and `worse` need the interval at `alpha` to exclude no change.
    pub fn verdict(&self, alpha: f64) -> Verdict {
        let [baseline_whole, arm_whole] =
            [self.pair.baseline, self.pair.arm].map(|sample| sample.lower_bound().is_none());
        let strict = if alpha == ERROR_BUDGET { self.interval } else { self.interval_at(alpha) };
        // A lower bound can be shown to be above a full measurement, but never below one.
        let rose = strict.is_some_and(|[low, _]| low > 0.0) && self.estimate > self.limit && baseline_whole;
        let fell = strict.is_some_and(|[_, high]| high < 0.0) && self.estimate < -self.limit && arm_whole;
        let inside = self.interval.is_some_and(|[low, high]| -self.limit <= low && high <= self.limit);
        match (rose, fell, self.pair.arm.metric.better) {
            (true, _, Better::Lower) | (_, true, Better::Higher) => Verdict::Worse,
            (true, _, Better::Higher) | (_, true, Better::Lower) => Verdict::Better,
            _ if inside && baseline_whole && arm_whole => Verdict::Same,
            _ => Verdict::Inconclusive,
        }
    }

    /// Whether the interval's bad end is inside the tolerance.
    pub fn is_tolerable(&self) -> bool {
        self.interval.is_some_and(|[low, high]| match self.pair.arm.metric.better {
            Better::Lower => high <= self.limit,
            Better::Higher => low >= -self.limit,
        })
    }

    /// The tolerance in the metric's unit, at `level`.
    pub fn limit_at(&self, level: f64) -> f64 {
        if self.relative { self.limit * level.abs() } else { self.limit }
    }

    pub fn describe(&self) -> String {
        let scale = Scale::new(&self.pair.arm.metric.unit, self.estimate);
        let show = |value| if self.relative { percent_change(value) } else { scale.difference(value) };
        match self.interval.filter(|[low, high]| low != high) {
            Some([low, high]) => format!("{} ({} to {})", show(self.estimate), show(low), show(high)),
            None => show(self.estimate),
        }
    }
}
