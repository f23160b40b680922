//! Simple linear regression by ordinary least squares, with confidence intervals.

use super::significance::SIGNIFICANCE_LEVEL;
use super::students_t::TDistribution;

/// The line `y = intercept + slope * x`. Each coefficient is given as its estimate, and the
/// half-width of its 95% confidence interval.
#[derive(Debug)]
pub struct LinearFit {
    pub intercept: (f64, f64),
    pub slope: (f64, f64),
}

/// Fits a line to `[x, y]` points. Returns `None` with fewer than three points, or if all have the
/// same x.
pub fn least_squares(points: &[[f64; 2]]) -> Option<LinearFit> {
    let [first_x, _] = points.first()?;
    if points.iter().all(|[x, _]| x == first_x) {
        return None;
    }
    let n = points.len() as f64;
    let degrees_of_freedom = n - 2.0;
    let critical_value = TDistribution::new(degrees_of_freedom)?.critical_value(SIGNIFICANCE_LEVEL);

    let mean_x = sum_over(points, |x, _| x) / n;
    let mean_y = sum_over(points, |_, y| y) / n;
    let sum_of_squares_x = sum_over(points, |x, _| (x - mean_x).powi(2));
    let sum_of_products = sum_over(points, |x, y| (x - mean_x) * (y - mean_y));
    let slope = sum_of_products / sum_of_squares_x;
    let intercept = mean_y - slope * mean_x;

    let residual_sum_of_squares = sum_over(points, |x, y| (y - intercept - slope * x).powi(2));
    let residual_variance = residual_sum_of_squares / degrees_of_freedom;
    let slope_standard_error = (residual_variance / sum_of_squares_x).sqrt();
    let intercept_standard_error =
        (residual_variance * (1.0 / n + mean_x.powi(2) / sum_of_squares_x)).sqrt();
    Some(LinearFit {
        intercept: (intercept, critical_value * intercept_standard_error),
        slope: (slope, critical_value * slope_standard_error),
    })
}

/// The sum of `term(x, y)` over all points.
fn sum_over(points: &[[f64; 2]], term: impl Fn(f64, f64) -> f64) -> f64 {
    points.iter().map(|[x, y]| term(*x, *y)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_close(actual: f64, expected: f64) {
        let relative_error = (actual / expected - 1.0).abs();
        assert!(relative_error < 1e-6, "{actual} ≠ {expected}");
    }

    /// The expected values are from `scipy.stats.linregress` and `scipy.stats.t`.
    #[test]
    fn the_fit_matches_scipy() {
        let points = [
            [32.0, 0.21],
            [64.0, 0.33],
            [128.0, 0.71],
            [256.0, 1.24],
            [32.0, 0.18],
            [256.0, 1.37],
        ];
        let fit = least_squares(&points).unwrap();
        let (intercept, intercept_margin) = fit.intercept;
        assert_close(intercept, 0.0355555556);
        assert_close(intercept_margin, 0.0986909307);
        let (slope, slope_margin) = fit.slope;
        assert_close(slope, 0.00498263889);
        assert_close(slope_margin, 0.000616818317);

        assert!(least_squares(&points[..2]).is_none());
        assert!(least_squares(&[[1.0, 2.0]; 5]).is_none());
    }
}
