//! Medians and other quantiles of a sample.

/// Returns a copy of `values` in ascending order.
pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

/// The quantile at `fraction`, which is between 0 and 1, or `None` if there are no values. It
/// interpolates linearly between order statistics, as R's type 7 and NumPy's default do.
pub fn quantile(values: &[f64], fraction: f64) -> Option<f64> {
    let values = sorted(values);
    let last_index = values.len().checked_sub(1)?;
    let position = last_index as f64 * fraction;
    let below = values[position.floor() as usize];
    let above = values[position.ceil() as usize];
    Some(below + (above - below) * position.fract())
}

/// Returns `None` if there are no values.
pub fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}
