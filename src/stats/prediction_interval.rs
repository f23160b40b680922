//! One new value against the spread of earlier ones: a prediction interval from Student's t.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// Two earlier values would give an interval 25 times their distance.
pub const MIN_HISTORY_ENTRIES: usize = 3;

/// For each value, whether it is over six robust standard deviations, and over 10%, from the median. None is if
/// they are fewer than five, or if that would be more than a quarter of them.
pub fn flag_outliers(values: &[f64]) -> Vec<bool> {
    let centre = super::median(values).unwrap_or_default();
    let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    let far =
        (6.0 * 1.4826 * super::median(&distances).unwrap_or_default()).max(0.1 * centre.abs());
    let few = values.len() >= 5
        && 4 * distances.iter().filter(|distance| **distance > far).count() <= values.len();
    distances
        .iter()
        .map(|distance| few && *distance > far)
        .collect()
}

pub struct Prediction {
    /// On the logarithmic scale if `relative`.
    distance: f64,
    /// The standard error of that, and its distribution.
    spread: Option<(f64, StudentsT)>,
    relative: bool,
}

impl Prediction {
    /// With `relative`, as a fraction, and `None` when a value reaches zero.
    pub fn new(earlier: &[f64], new: f64, relative: bool) -> Option<Self> {
        let scaled = |value: f64| {
            if relative {
                Some(value.ln()).filter(|_| value > 0.0)
            } else {
                Some(value)
            }
        };
        let first = scaled(*earlier.first()?)?;
        // From the first, so that equal values differ by exactly nothing.
        let earlier: Vec<f64> = earlier
            .iter()
            .map(|value| Some(scaled(*value)? - first))
            .collect::<Option<_>>()?;
        let n = earlier.len() as f64;
        let t = StudentsT::new(0.0, 1.0, n - 1.0)
            .ok()
            .filter(|_| earlier.len() >= MIN_HISTORY_ENTRIES);
        let spread = t.map(|t| ((&earlier).std_dev() * (1.0 + 1.0 / n).sqrt(), t));
        Some(Self {
            distance: scaled(new)? - first - earlier.mean(),
            spread,
            relative,
        })
    }

    fn unscaled(&self, distance: f64) -> f64 {
        if self.relative {
            distance.exp_m1()
        } else {
            distance
        }
    }

    pub fn estimate(&self) -> f64 {
        self.unscaled(self.distance)
    }

    pub fn interval(&self, alpha: f64) -> Option<[f64; 2]> {
        let (error, t) = self.spread?;
        let reach = error * t.inverse_cdf(1.0 - alpha / 2.0);
        Some([-reach, reach].map(|reach| self.unscaled(self.distance + reach)))
            .filter(|[_, high]| high.is_finite())
    }

    pub fn p_value(&self) -> Option<f64> {
        let (error, t) = self.spread?;
        Some(if self.distance == 0.0 {
            1.0
        } else {
            2.0 * t.sf((self.distance / error).abs().min(1e100))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean is 10 and the standard deviation 1; t at 97.5% with two degrees of freedom is 4.3027.
    #[test]
    fn the_interval_is_the_textbooks() {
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
