//! The least-squares line through points, with intervals from Student's t.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::SIGNIFICANCE_LEVEL;

/// Each as the estimate, and half the width of its 95% interval.
#[derive(Debug)]
pub struct LinearFit {
    pub intercept: (f64, f64),
    pub slope: (f64, f64),
}

/// `None` with fewer than three points, or with only one value of x.
pub fn least_squares(points: &[[f64; 2]]) -> Option<LinearFit> {
    points.iter().find(|[x, _]| *x != points[0][0])?;
    let n = points.len() as f64;
    let t = StudentsT::new(0.0, 1.0, n - 2.0)
        .ok()?
        .inverse_cdf(1.0 - SIGNIFICANCE_LEVEL / 2.0);
    let sum = |of: &dyn Fn(f64, f64) -> f64| points.iter().map(|[x, y]| of(*x, *y)).sum::<f64>();
    let (mean_x, mean_y) = (sum(&|x, _| x) / n, sum(&|_, y| y) / n);
    let spread = sum(&|x, _| (x - mean_x).powi(2));
    let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread;
    let intercept = mean_y - slope * mean_x;
    let variance = sum(&|x, y| (y - intercept - slope * x).powi(2)) / (n - 2.0);
    Some(LinearFit {
        intercept: (
            intercept,
            t * (variance * (1.0 / n + mean_x.powi(2) / spread)).sqrt(),
        ),
        slope: (slope, t * (variance / spread).sqrt()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from `scipy.stats.linregress` and `scipy.stats.t`.
    #[test]
    fn the_line_equals_scipys() {
        let points = [
            [32.0, 0.21],
            [64.0, 0.33],
            [128.0, 0.71],
            [256.0, 1.24],
            [32.0, 0.18],
            [256.0, 1.37],
        ];
        let LinearFit { intercept, slope } = least_squares(&points).unwrap();
        let ours = [intercept.0, intercept.1, slope.0, slope.1];
        for (ours, theirs) in
            ours.into_iter()
                .zip([0.0355555556, 0.0986909307, 0.00498263889, 0.000616818317])
        {
            assert!((ours / theirs - 1.0).abs() < 1e-6, "{ours} ≠ {theirs}");
        }
        assert!(least_squares(&points[..2]).is_none() && least_squares(&[[1.0, 2.0]; 5]).is_none());
    }
}
