//! Two-sided critical values and p-values from Student's t-distribution.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Samples without variance give an infinite t statistic, which is replaced by this.
const MAX_T_STATISTIC: f64 = 1e100;

#[derive(Clone, Copy)]
pub struct TDistribution(StudentsT);

impl TDistribution {
    /// Returns `None` unless `degrees_of_freedom` is positive.
    pub fn new(degrees_of_freedom: f64) -> Option<Self> {
        StudentsT::new(0.0, 1.0, degrees_of_freedom).ok().map(Self)
    }

    /// The half-width, in standard errors, of an interval with confidence `1 - alpha`.
    pub fn critical_value(self, alpha: f64) -> f64 {
        self.0.inverse_cdf(1.0 - alpha / 2.0)
    }

    pub fn two_sided_p_value(self, t_statistic: f64) -> f64 {
        2.0 * self.0.sf(t_statistic.abs().min(MAX_T_STATISTIC))
    }
}
