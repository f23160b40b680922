//! One arm against the baseline on one metric: the change, its interval and the verdict.

use super::evidence::Sample;
use super::power::Power;
use super::{Comparison, Verdict};
use crate::manifest::Tolerance;
use crate::results::Better;
use crate::stats::{HodgesLehmann, Prediction, SIGNIFICANCE_LEVEL, mann_whitney_p_value, median};
use crate::units::{Scale, format_percent_change};

pub const DEFAULT_TOLERANCE: Tolerance = Tolerance::Relative(0.05);
/// 105 against 100 is 5%, whatever the last bit of the division says.
const ROUNDING: f64 = 1e-12;

/// The chances of error that a comparison may have.
#[derive(Clone, Copy)]
pub struct Budget {
    /// For ruling a change out: this look's share. Every gate must pass, so gates need not share it.
    pub to_pass: f64,
    /// For showing a change: the share of this look and of this comparison.
    pub to_fail: f64,
}

impl Budget {
    const WHOLE: Self = Self {
        to_pass: SIGNIFICANCE_LEVEL,
        to_fail: SIGNIFICANCE_LEVEL,
    };
}

pub struct Pair<'a> {
    pub baseline: &'a Sample<'a>,
    pub arm: &'a Sample<'a>,
    /// The baseline's values are whole `apply`s, and the arm's runs together are one more.
    pub history: bool,
}

enum Estimator {
    Ranks(HodgesLehmann),
    Forecast(Prediction),
}

/// A change on the scale of a tolerance: a fraction, or the metric's unit.
pub struct Change<'a> {
    pair: &'a Pair<'a>,
    estimator: Estimator,
    budget: Budget,
    relative: bool,
    pub estimate: f64,
    /// At the level of `to_pass`.
    pub interval: Option<[f64; 2]>,
    limit: f64,
}

impl<'a> Pair<'a> {
    fn estimator(&self, relative: bool) -> Option<Estimator> {
        let (from, to) = (&self.baseline.values, &self.arm.values);
        match (self.history && !self.arm.metric.deterministic, relative) {
            (true, _) => {
                Prediction::new(from, self.arm.typical()?, relative).map(Estimator::Forecast)
            }
            (false, true) => HodgesLehmann::relative(from, to).map(Estimator::Ranks),
            (false, false) => HodgesLehmann::difference(from, to).map(Estimator::Ranks),
        }
    }

    /// The entries of a history from before a metric last changed have no value for it, which is no flaw.
    pub fn baseline_flaw(&self) -> Option<String> {
        let sound = self.history
            && !self.baseline.values.is_empty()
            && self.baseline.lower_bound().is_none();
        self.baseline.flaw().filter(|_| !sound)
    }

    /// `None` when either side has no value.
    pub fn change(&'a self, tolerance: Tolerance, budget: Budget) -> Option<Change<'a>> {
        let (estimator, relative, limit) = match tolerance {
            Tolerance::Relative(share) => match self.estimator(true) {
                Some(ratio) => (ratio, true, share),
                None => (
                    self.estimator(false)?,
                    false,
                    share * median(&self.baseline.values)?.abs(),
                ),
            },
            Tolerance::Absolute(amount) => (self.estimator(false)?, false, amount),
        };
        let estimate = match &estimator {
            Estimator::Ranks(shift) => shift.estimate(),
            Estimator::Forecast(forecast) => forecast.estimate(),
        };
        let limit = limit * (1.0 + ROUNDING);
        let mut change = Change {
            pair: self,
            estimator,
            budget,
            relative,
            estimate,
            interval: None,
            limit,
        };
        change.interval = change.interval_at(budget.to_pass);
        Some(change)
    }

    /// `gate` is a regression gate's tolerance.
    pub fn compare(&self, gate: Option<Tolerance>, budget: Budget) -> Option<Comparison> {
        let (baseline, arm) = (self.baseline, self.arm);
        let medians = [median(&baseline.values)?, median(&arm.values)?];
        let share = self.change(DEFAULT_TOLERANCE, Budget::WHOLE)?;
        let difference = self.change(Tolerance::Absolute(0.0), Budget::WHOLE)?;
        let base = if share.relative {
            1.0
        } else {
            medians[0].abs()
        };
        let gated = gate.and_then(|tolerance| self.change(tolerance, budget));
        let judged = gated.as_ref().unwrap_or(&share);
        Some(Comparison {
            metric: arm.metric.name.clone(),
            case: arm.case.clone(),
            baseline: baseline.arm.into(),
            arm: arm.arm.into(),
            n: [baseline.values.len(), arm.values.len()],
            medians,
            change: (base > 0.0).then(|| share.estimate / base),
            interval: share
                .interval
                .filter(|_| base > 0.0)
                .map(|ends| ends.map(|end| end / base)),
            difference: difference.estimate,
            difference_interval: difference.interval,
            tolerance: judged.limit_at(medians[0]) / (1.0 + ROUNDING),
            p: match &share.estimator {
                _ if arm.metric.deterministic => None,
                Estimator::Ranks(_) => mann_whitney_p_value(&baseline.values, &arm.values),
                Estimator::Forecast(forecast) => forecast.p_value(),
            },
            verdict: judged.verdict(),
            gated: gate.is_some(),
            band: None,
        })
    }
}

impl Change<'_> {
    fn interval_at(&self, alpha: f64) -> Option<[f64; 2]> {
        match &self.estimator {
            Estimator::Ranks(shift) if self.pair.arm.metric.deterministic => Some(shift.extremes()),
            Estimator::Ranks(shift) => shift.interval(alpha),
            Estimator::Forecast(forecast) => forecast.interval(alpha),
        }
    }

    /// `better` and `worse` need the interval at the level of `to_fail` to exclude no change.
    pub fn verdict(&self) -> Verdict {
        let [baseline_whole, arm_whole] =
            [self.pair.baseline, self.pair.arm].map(|sample| sample.lower_bound().is_none());
        let Budget { to_pass, to_fail } = self.budget;
        let strict = if to_fail == to_pass {
            self.interval
        } else {
            self.interval_at(to_fail)
        };
        // A lower bound can be shown to be above a full measurement, but never below one.
        let rose = strict.is_some_and(|[low, _]| low > 0.0)
            && self.estimate > self.limit
            && baseline_whole;
        let fell =
            strict.is_some_and(|[_, high]| high < 0.0) && self.estimate < -self.limit && arm_whole;
        let inside = self
            .interval
            .is_some_and(|[low, high]| -self.limit <= low && high <= self.limit);
        match (rose, fell, self.pair.arm.metric.better) {
            (true, _, Better::Lower) | (_, true, Better::Higher) => Verdict::Worse,
            (true, _, Better::Higher) | (_, true, Better::Lower) => Verdict::Better,
            _ if inside && baseline_whole && arm_whole => Verdict::Same,
            _ => Verdict::Inconclusive,
        }
    }

    /// `value` with the sign that makes more of it worse.
    pub fn badness(&self, value: f64) -> f64 {
        if self.pair.arm.metric.better == Better::Lower {
            value
        } else {
            -value
        }
    }

    /// Whether the interval's bad end is inside the tolerance.
    pub fn is_tolerable(&self) -> bool {
        self.interval
            .is_some_and(|ends| ends.iter().all(|end| self.badness(*end) <= self.limit))
    }

    /// The tolerance in the metric's unit, at `level`.
    pub fn limit_at(&self, level: f64) -> f64 {
        if self.relative {
            self.limit * level.abs()
        } else {
            self.limit
        }
    }

    fn show(&self, value: f64) -> String {
        let scale = Scale::new(
            &self.pair.arm.metric.unit,
            self.estimate.abs().max(self.limit),
        );
        if self.relative {
            format_percent_change(value)
        } else {
            scale.format_difference(value)
        }
    }

    pub fn describe(&self) -> String {
        match self.interval.filter(|[low, high]| low != high) {
            Some([low, high]) => {
                let level = (self.budget.to_pass != SIGNIFICANCE_LEVEL)
                    .then(|| format!(" at {:.1}%", 100.0 * (1.0 - self.budget.to_pass)));
                format!(
                    "{} ({} to {}{})",
                    self.show(self.estimate),
                    self.show(low),
                    self.show(high),
                    level.unwrap_or_default()
                )
            }
            None => self.show(self.estimate),
        }
    }

    /// The regression that would have been detected, if any would, and the runs an arm that should decide.
    /// `None` where more runs cannot help.
    pub fn prospects(&self) -> Option<(Option<String>, u32)> {
        let Pair {
            baseline,
            arm,
            history,
        } = self.pair;
        if *history || arm.metric.deterministic {
            return None;
        }
        let Budget { to_pass, to_fail } = self.budget;
        let Some(power) = Power::new([&baseline.values, &arm.values], self.relative) else {
            return Some((
                None,
                crate::stats::min_runs_for_significance(to_fail) as u32,
            ));
        };
        let detectable = power
            .detectable(to_fail)
            .map(|change| self.show(change.max(self.limit)).replace('+', ""));
        // Enough to decide if the estimate holds, taken to be at least half the tolerance from the tolerance.
        let needed = match self.badness(self.estimate) {
            bad if bad > self.limit => power.runs_for(bad, to_fail),
            bad => power.runs_for((self.limit - bad).max(self.limit / 2.0), to_pass),
        };
        Some((detectable, needed))
    }
}
