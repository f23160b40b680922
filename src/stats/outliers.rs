//! Detects outliers by the median absolute deviation (MAD).

use super::quantiles::median;

/// For normally distributed values, the MAD times this estimates the standard deviation.
const MAD_TO_STANDARD_DEVIATION: f64 = 1.4826;
/// An outlier is more than this many standard deviations from the median.
const MIN_STANDARD_DEVIATIONS: f64 = 6.0;
/// It also differs from the median by more than this fraction, because the MAD can be almost zero.
const MIN_RELATIVE_DEVIATION: f64 = 0.1;
/// A smaller sample says too little about its spread.
const MIN_SAMPLE_SIZE: usize = 5;
/// If more of the values than this are extreme, they are part of the distribution.
const MAX_OUTLIER_FRACTION: f64 = 0.25;

/// Returns for each value whether it is an outlier: more than six robust standard deviations, and
/// more than 10%, from the median. No value is flagged if there are fewer than five, or if more
/// than a quarter of them would be.
pub fn flag_outliers(values: &[f64]) -> Vec<bool> {
    let centre = median(values).unwrap_or_default();
    let deviations: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    let median_deviation = median(&deviations).unwrap_or_default();
    let threshold = f64::max(
        MIN_STANDARD_DEVIATIONS * MAD_TO_STANDARD_DEVIATION * median_deviation,
        MIN_RELATIVE_DEVIATION * centre.abs(),
    );
    let flags: Vec<bool> = deviations
        .iter()
        .map(|deviation| *deviation > threshold)
        .collect();

    let outlier_count = flags.iter().filter(|is_outlier| **is_outlier).count();
    let has_too_many = outlier_count as f64 > MAX_OUTLIER_FRACTION * values.len() as f64;
    if values.len() < MIN_SAMPLE_SIZE || has_too_many {
        return vec![false; values.len()];
    }
    flags
}
