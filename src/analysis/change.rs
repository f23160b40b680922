//! Estimates the change between the baseline and one arm, and tests it against a tolerance.

use super::experiment::Baseline;
use super::fit_quality::interval_spans_zero;
use super::power::PowerAnalysis;
use super::reasons::{ChangeScale, MeasuredChange, Prospects};
use super::sample::ArmSample;
use super::verdict::Verdict;
use crate::manifest::Tolerance;
use crate::results::Metric;
use crate::stats::{
    HodgesLehmann, Prediction, SIGNIFICANCE_LEVEL, mann_whitney_p_value, median,
    min_runs_for_significance,
};

/// The tolerance of a metric that no regression gate covers.
pub const DEFAULT_TOLERANCE: Tolerance = Tolerance::Relative(0.05);

/// Tolerances are widened by this factor, so that 105 against 100 is within 5% however the last bit
/// of the division is rounded.
pub const ROUNDING_MARGIN: f64 = 1.0 + 1e-12;

/// The significance levels at which a change is tested.
#[derive(Clone, Copy)]
pub struct ErrorBudget {
    /// The level for ruling a change out. It is not divided among the gates, because a wrong pass
    /// needs every one of them to pass.
    alpha_to_pass: f64,
    /// The level for showing a change. It is divided among the gated comparisons (the Bonferroni
    /// correction), because any one of them can cause a wrong failure.
    alpha_to_fail: f64,
}

impl ErrorBudget {
    /// The budget of a single test, without a correction for multiple comparisons or looks.
    pub const UNCORRECTED: Self = Self {
        alpha_to_pass: SIGNIFICANCE_LEVEL,
        alpha_to_fail: SIGNIFICANCE_LEVEL,
    };

    /// The budget of one of `gated_comparisons` tests, at a look that has `look_share` of the
    /// significance level.
    pub fn corrected(look_share: f64, gated_comparisons: usize) -> Self {
        let alpha_to_pass = SIGNIFICANCE_LEVEL * look_share;
        Self {
            alpha_to_pass,
            alpha_to_fail: alpha_to_pass / gated_comparisons.max(1) as f64,
        }
    }
}

/// The samples of the baseline and of one other arm, for the same metric and case.
#[derive(Clone, Copy)]
pub struct SamplePair<'a> {
    pub baseline: &'a ArmSample<'a>,
    pub arm: &'a ArmSample<'a>,
    pub baseline_source: &'a Baseline,
}

impl<'a> SamplePair<'a> {
    pub fn metric(&self) -> &'a Metric {
        self.arm.metric
    }

    /// Whether the change can be stated as a percentage of the baseline. It cannot if the baseline
    /// is zero, if a value is negative, or if a fit cannot tell a value from zero.
    fn supports_percentage(&self) -> bool {
        let has_known_sign = |sample: &ArmSample| {
            sample.observations.iter().all(|run| run.value >= 0.0)
                && !interval_spans_zero(sample.metric, sample.usable_runs())
        };
        median(&self.baseline.values()).is_some_and(|level| level > 0.0)
            && has_known_sign(self.baseline)
            && has_known_sign(self.arm)
    }
}

/// The statistical method by which a change is estimated.
enum Estimator {
    /// Compares two sets of runs by rank.
    Ranks(HodgesLehmann),
    /// Compares one value with a history. Each value of the baseline stands for a whole `apply`, so
    /// the arm's runs together count as one more such value.
    Forecast(Prediction),
}

impl Estimator {
    /// Estimates a ratio. `None` if a side has no values, or if a value is not positive.
    fn relative(pair: SamplePair) -> Option<Self> {
        let baseline = pair.baseline.values();
        if Self::needs_forecast(pair) {
            Prediction::new(&baseline, pair.arm.aggregate()?, true).map(Self::Forecast)
        } else {
            HodgesLehmann::relative(&baseline, &pair.arm.values()).map(Self::Ranks)
        }
    }

    /// Estimates a difference. `None` if a side has no values.
    fn absolute(pair: SamplePair) -> Option<Self> {
        let baseline = pair.baseline.values();
        if Self::needs_forecast(pair) {
            Prediction::new(&baseline, pair.arm.aggregate()?, false).map(Self::Forecast)
        } else {
            HodgesLehmann::difference(&baseline, &pair.arm.values()).map(Self::Ranks)
        }
    }

    fn needs_forecast(pair: SamplePair) -> bool {
        pair.baseline_source.is_historical() && !pair.metric().deterministic
    }

    fn estimate(&self) -> f64 {
        match self {
            Self::Ranks(shift) => shift.estimate(),
            Self::Forecast(forecast) => forecast.estimate(),
        }
    }

    fn interval(&self, metric: &Metric, alpha: f64) -> Option<[f64; 2]> {
        match self {
            // A deterministic metric has no sampling error, so even one run gives an interval.
            Self::Ranks(shift) if metric.deterministic => Some(shift.extremes()),
            Self::Ranks(shift) => shift.interval(alpha),
            Self::Forecast(forecast) => forecast.interval(alpha),
        }
    }
}

/// A change from the baseline to an arm, with the tolerance that it is tested against.
pub struct EstimatedChange<'a> {
    pair: SamplePair<'a>,
    estimator: Estimator,
    budget: ErrorBudget,
    /// Whether the numbers below are fractions of the baseline, and not in the metric's unit.
    is_relative: bool,
    /// What the numbers below are divided by to give fractions of the baseline. `None` if the change
    /// is reported as a difference.
    fraction_divisor: Option<f64>,
    pub estimate: f64,
    /// The confidence interval at the level for ruling a change out. `None` with too few runs.
    pub interval: Option<[f64; 2]>,
    /// The tolerance, widened by `ROUNDING_MARGIN`.
    limit: f64,
}

impl<'a> EstimatedChange<'a> {
    /// Estimates the change on the scale of `tolerance`. For values that have no meaningful ratio, a
    /// relative tolerance is converted to a difference at the baseline's median.
    ///
    /// Returns `None` if either side has no values.
    pub fn new(pair: SamplePair<'a>, tolerance: Tolerance, budget: ErrorBudget) -> Option<Self> {
        let (estimator, tolerance, fraction_divisor) = match tolerance {
            Tolerance::Absolute(_) => (Estimator::absolute(pair)?, tolerance, None),
            Tolerance::Relative(fraction) => {
                let supports_percentage = pair.supports_percentage();
                if supports_percentage && let Some(estimator) = Estimator::relative(pair) {
                    (estimator, tolerance, Some(1.0))
                } else {
                    let level = median(&pair.baseline.values())?;
                    let amount = Tolerance::Absolute(fraction * level.abs());
                    let divisor = supports_percentage.then_some(level);
                    (Estimator::absolute(pair)?, amount, divisor)
                }
            }
        };
        let (Tolerance::Relative(limit) | Tolerance::Absolute(limit)) = tolerance;
        Some(Self {
            pair,
            budget,
            is_relative: matches!(tolerance, Tolerance::Relative(_)),
            fraction_divisor,
            estimate: estimator.estimate(),
            interval: estimator.interval(pair.metric(), budget.alpha_to_pass),
            limit: limit * ROUNDING_MARGIN,
            estimator,
        })
    }

    /// An arm is better or worse if the estimate is beyond the tolerance, and the confidence
    /// interval at the level for showing a change does not contain zero. It is the same if the
    /// whole interval at the level for ruling a change out is within the tolerance.
    pub fn verdict(&self) -> Verdict {
        let SamplePair { baseline, arm, .. } = self.pair;
        if baseline.is_partial() {
            return Verdict::Inconclusive;
        }
        // A lower bound can be shown to be above a complete measurement, but never below one.
        let baseline_is_complete = !baseline.has_lower_bound();
        let arm_is_complete = !arm.has_lower_bound();

        if let Some([low, high]) = self.interval_to_fail() {
            let rose = low > 0.0 && self.estimate > self.limit && baseline_is_complete;
            let fell = high < 0.0 && self.estimate < -self.limit && arm_is_complete;
            if (rose || fell) && self.badness(self.estimate) > 0.0 {
                return Verdict::Worse;
            }
            if (rose || fell) && !arm.is_partial() {
                return Verdict::Better;
            }
        }
        // The requests that succeeded can show that an arm is worse, but not that it is as good.
        if arm.is_partial() {
            return Verdict::Inconclusive;
        }
        let is_within_tolerance = self
            .interval
            .is_some_and(|[low, high]| -self.limit <= low && high <= self.limit);
        if is_within_tolerance && baseline_is_complete && arm_is_complete {
            Verdict::Same
        } else {
            Verdict::Inconclusive
        }
    }

    fn interval_to_fail(&self) -> Option<[f64; 2]> {
        let alpha = self.budget.alpha_to_fail;
        if alpha == self.budget.alpha_to_pass {
            self.interval
        } else {
            self.estimator.interval(self.pair.metric(), alpha)
        }
    }

    /// The two-sided p-value. `None` for a deterministic metric, which is not tested.
    pub fn p_value(&self) -> Option<f64> {
        if self.pair.metric().deterministic {
            return None;
        }
        match &self.estimator {
            Estimator::Ranks(_) => {
                mann_whitney_p_value(&self.pair.baseline.values(), &self.pair.arm.values())
            }
            Estimator::Forecast(forecast) => forecast.p_value(),
        }
    }

    /// `value` with its sign chosen so that a greater result is worse.
    pub fn badness(&self, value: f64) -> f64 {
        self.pair.metric().better.badness(value)
    }

    /// Whether the bad end of the confidence interval is within the tolerance.
    pub fn rules_out_regression(&self) -> bool {
        self.interval
            .is_some_and(|ends| ends.iter().all(|end| self.badness(*end) <= self.limit))
    }

    /// The tolerance in the metric's unit, for a baseline at `level`.
    pub fn limit_at(&self, level: f64) -> f64 {
        if self.is_relative {
            self.limit * level.abs()
        } else {
            self.limit
        }
    }

    /// `change`, which is on the scale of the estimate, as a fraction of the baseline. `None` if the
    /// change is reported as a difference.
    pub fn as_fraction(&self, change: f64) -> Option<f64> {
        Some(change / self.fraction_divisor?)
    }

    /// `change` on the scale on which it is reported.
    fn as_reported(&self, change: f64) -> f64 {
        self.as_fraction(change).unwrap_or(change)
    }

    /// The estimate and its interval, for a gate's reason.
    pub fn measured(&self) -> MeasuredChange {
        MeasuredChange {
            estimate: self.as_reported(self.estimate),
            interval: self
                .interval
                .map(|ends| ends.map(|end| self.as_reported(end))),
            alpha: self.budget.alpha_to_pass,
            scale: self.scale(),
        }
    }

    /// What these runs could have detected, and how many should decide. `None` if more runs cannot
    /// help, as against a history or on a deterministic metric.
    pub fn prospects(&self) -> Option<Prospects> {
        if self.pair.baseline_source.is_historical() || self.pair.metric().deterministic {
            return None;
        }
        let alpha_to_fail = self.budget.alpha_to_fail;
        let baseline = self.pair.baseline.values();
        let arm = self.pair.arm.values();
        let Some(power) = PowerAnalysis::new(&baseline, &arm, self.is_relative) else {
            return Some(Prospects {
                detectable: None,
                scale: self.scale(),
                runs_needed: min_runs_for_significance(alpha_to_fail) as u32,
            });
        };
        // The runs should be enough to decide if the estimate holds. An estimate just within the
        // tolerance would need endless runs, so it is taken to be at least half the tolerance away.
        let regression = self.badness(self.estimate);
        let runs_needed = if regression > self.limit {
            power.runs_to_detect(regression, alpha_to_fail)
        } else {
            let margin = (self.limit - regression).max(self.limit / 2.0);
            power.runs_to_detect(margin, self.budget.alpha_to_pass)
        };
        let detectable = power.min_detectable_change(alpha_to_fail);
        Some(Prospects {
            detectable: detectable.map(|change| self.as_reported(change.max(self.limit))),
            scale: self.scale(),
            runs_needed,
        })
    }

    fn scale(&self) -> ChangeScale {
        if self.fraction_divisor.is_some() {
            return ChangeScale::Relative;
        }
        ChangeScale::Absolute {
            unit: self.pair.metric().unit.clone(),
            magnitude: self.estimate.abs().max(self.limit),
        }
    }
}
