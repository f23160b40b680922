//! Compares one new value with earlier ones, by a prediction interval from Student's
//! t-distribution.

use statrs::statistics::Statistics;

use super::students_t::TDistribution;

/// The fewest earlier values that give an interval. With two, a 95% interval would be over 20 times
/// as wide as the distance between them.
pub const MIN_HISTORY_ENTRIES: usize = 3;

/// How far a new value lies from the mean of earlier ones, and how certain that difference is.
pub struct Prediction {
    /// The new value minus the mean. If `is_relative`, this is a difference of logarithms.
    difference: f64,
    /// It is `None` with fewer than [`MIN_HISTORY_ENTRIES`] earlier values.
    uncertainty: Option<PredictionUncertainty>,
    is_relative: bool,
}

#[derive(Clone, Copy)]
struct PredictionUncertainty {
    /// The standard error of the difference.
    standard_error: f64,
    distribution: TDistribution,
}

impl Prediction {
    /// With `is_relative`, the values are compared on a logarithmic scale, and the results are
    /// fractions of the geometric mean of `earlier`.
    ///
    /// Returns `None` if `earlier` is empty, or if `is_relative` and some value is not positive.
    pub fn new(earlier: &[f64], new: f64, is_relative: bool) -> Option<Self> {
        let transform = |value: f64| {
            if is_relative {
                (value > 0.0).then(|| value.ln())
            } else {
                Some(value)
            }
        };
        // Measuring from the first value makes the difference exactly zero when all values are
        // equal. The mean of the values themselves could be off by a rounding error.
        let origin = transform(*earlier.first()?)?;
        let mut offsets = Vec::new();
        for value in earlier {
            offsets.push(transform(*value)? - origin);
        }
        Some(Self {
            difference: transform(new)? - origin - offsets.iter().mean(),
            uncertainty: PredictionUncertainty::of(&offsets),
            is_relative,
        })
    }

    /// The change from the mean of the earlier values to the new one.
    pub fn estimate(&self) -> f64 {
        self.to_change(self.difference)
    }

    /// The lower and upper limit of the change, with confidence `1 - alpha`. Returns `None` with
    /// too few earlier values, or if the upper limit overflows.
    pub fn interval(&self, alpha: f64) -> Option<[f64; 2]> {
        let uncertainty = self.uncertainty?;
        let margin = uncertainty.standard_error * uncertainty.distribution.critical_value(alpha);
        let lower = self.to_change(self.difference - margin);
        let upper = self.to_change(self.difference + margin);
        upper.is_finite().then_some([lower, upper])
    }

    /// The two-sided p-value for the hypothesis that the new value comes from the same distribution
    /// as the earlier ones. Returns `None` with too few of those.
    pub fn p_value(&self) -> Option<f64> {
        let uncertainty = self.uncertainty?;
        if self.difference == 0.0 {
            return Some(1.0);
        }
        let t_statistic = self.difference / uncertainty.standard_error;
        Some(uncertainty.distribution.two_sided_p_value(t_statistic))
    }

    /// Converts a difference of logarithms to a relative change. An absolute one stays as it is.
    fn to_change(&self, difference: f64) -> f64 {
        if self.is_relative {
            difference.exp_m1()
        } else {
            difference
        }
    }
}

impl PredictionUncertainty {
    fn of(earlier: &[f64]) -> Option<Self> {
        if earlier.len() < MIN_HISTORY_ENTRIES {
            return None;
        }
        let n = earlier.len() as f64;
        Some(Self {
            // The variance of one new value, plus that of the mean of n values.
            standard_error: earlier.std_dev() * (1.0 + 1.0 / n).sqrt(),
            distribution: TDistribution::new(n - 1.0)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean is 10 and the standard deviation 1; t at 97.5% with two degrees of freedom is
    /// 4.3027.
    #[test]
    fn the_interval_matches_the_textbook_formula() {
        let [low, high] = Prediction::new(&[9.0, 10.0, 11.0], 16.0, false)
            .unwrap()
            .interval(0.05)
            .unwrap();
        assert!(
            (low - 1.0317).abs() < 1e-3 && (high - 10.9683).abs() < 1e-3,
            "{low} {high}"
        );
        assert_eq!(
            Prediction::new(&[9.0, 10.0], 16.0, true)
                .unwrap()
                .interval(0.05),
            None
        );
    }
}
