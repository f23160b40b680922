//! Change-point detection: finds where a series moved to a new level and stayed there.
//!
//! After isolated spikes are removed, binary segmentation splits the series as far as it can. Then
//! neighbouring segments are merged until a t-test finds every remaining boundary significant.
//! Testing while splitting would miss a rise that is undone later, because no single split of the
//! whole series shows it.

use std::ops::Range;

use statrs::statistics::Statistics;

use super::quantiles::median;
use super::students_t::TDistribution;

/// The probability of finding a change in a series that has none.
const FALSE_POSITIVE_RATE: f64 = 0.01;
/// A change of at most this fraction of the level is not reported, however significant it is.
const MIN_RELATIVE_CHANGE: f64 = 0.02;
/// A single value is a spike, and not a level.
const MIN_SEGMENT_LENGTH: usize = 2;
/// A spike lies beyond its neighbours by more than this many times the median distance between
/// consecutive values.
const MIN_SPIKE_HEIGHT: f64 = 5.0;

/// Returns the index of the first value of each new level, in ascending order.
pub fn change_points(values: &[f64]) -> Vec<usize> {
    let values = without_spikes(values);
    let mut segments = split_into_segments(&values);
    merge_similar_segments(&values, &mut segments);
    segments
        .iter()
        .skip(1)
        .map(|segment| segment.start)
        .collect()
}

/// Replaces each value that is far above or far below both its neighbours by the closer of the two.
fn without_spikes(values: &[f64]) -> Vec<f64> {
    let steps: Vec<f64> = values
        .array_windows()
        .map(|[previous, next]| (next - previous).abs())
        .collect();
    let spike_threshold = MIN_SPIKE_HEIGHT * median(&steps).unwrap_or(0.0);
    let mut smoothed = values.to_vec();
    for (previous_index, &[previous, value, next]) in values.array_windows().enumerate() {
        let clamped = value.clamp(previous.min(next), previous.max(next));
        if (value - clamped).abs() > spike_threshold {
            smoothed[previous_index + 1] = clamped;
        }
    }
    smoothed
}

/// Splits the series repeatedly, until no segment can be split. Returns the segments in order.
fn split_into_segments(values: &[f64]) -> Vec<Range<usize>> {
    let whole_series = 0..values.len();
    let mut pending = vec![whole_series];
    let mut segments = Vec::new();
    while let Some(segment) = pending.pop() {
        let Some(left_length) = best_split(&values[segment.clone()]) else {
            segments.push(segment);
            continue;
        };
        let boundary = segment.start + left_length;
        // The left part is pushed last, so that it is finished first.
        pending.push(boundary..segment.end);
        pending.push(segment.start..boundary);
    }
    segments
}

/// Returns the length of the left part for the split that reduces the squared error most. Returns
/// `None` if the segment is too short to split, or if no split reduces the error.
fn best_split(segment: &[f64]) -> Option<usize> {
    let mean = segment.mean();
    let mut best_left_length = None;
    let mut best_gain = 0.0;
    let mut left_deviation_sum = 0.0;
    for (left_length, value) in (1..segment.len()).zip(segment) {
        left_deviation_sum += value - mean;
        let right_length = segment.len() - left_length;
        if left_length < MIN_SEGMENT_LENGTH || right_length < MIN_SEGMENT_LENGTH {
            continue;
        }
        // This is proportional to the reduction in squared error when each part has its own mean.
        let gain = left_deviation_sum * left_deviation_sum / (left_length * right_length) as f64;
        if gain > 0.0 && gain >= best_gain {
            best_left_length = Some(left_length);
            best_gain = gain;
        }
    }
    best_left_length
}

/// Removes the least significant boundary between segments, until all that remain are significant.
fn merge_similar_segments(values: &[f64], segments: &mut Vec<Range<usize>>) {
    // There are many boundaries, and each was chosen for its size, so one is easily large by
    // chance. This correction for multiple comparisons is therefore stricter than Bonferroni's.
    let max_p_value = FALSE_POSITIVE_RATE / (values.len() as f64).powf(1.5);

    // Boundary `i` is the one between segments `i` and `i + 1`.
    let mut p_values: Vec<f64> = (0..segments.len().saturating_sub(1))
        .map(|boundary| boundary_p_value(values, segments, boundary))
        .collect();
    while let Some(weakest) = index_of_largest(&p_values)
        && p_values[weakest] > max_p_value
    {
        let right_segment = segments.remove(weakest + 1);
        segments[weakest].end = right_segment.end;
        p_values.remove(weakest);

        // The boundaries at both ends of the merged segment have to be tested again.
        if let Some(before) = weakest.checked_sub(1) {
            p_values[before] = boundary_p_value(values, segments, before);
        }
        if let Some(after) = p_values.get_mut(weakest) {
            *after = boundary_p_value(values, segments, weakest);
        }
    }
}

fn index_of_largest(values: &[f64]) -> Option<usize> {
    (0..values.len()).max_by(|a, b| values[*a].total_cmp(&values[*b]))
}

fn boundary_p_value(values: &[f64], segments: &[Range<usize>], boundary: usize) -> f64 {
    let before = &values[segments[boundary].clone()];
    let after = &values[segments[boundary + 1].clone()];
    level_change_p_value(before, after)
}

/// The p-value of Student's two-sample t-test with pooled variance. A change that is too small to
/// report gets a p-value of 1.
fn level_change_p_value(before: &[f64], after: &[f64]) -> f64 {
    let n1 = before.len() as f64;
    let n2 = after.len() as f64;
    let degrees_of_freedom = n1 + n2 - 2.0;
    let change = (after.mean() - before.mean()).abs();
    let pooled_variance =
        (before.variance() * (n1 - 1.0) + after.variance() * (n2 - 1.0)) / degrees_of_freedom;
    let standard_error = (pooled_variance.max(0.0) * (1.0 / n1 + 1.0 / n2)).sqrt();
    let t_statistic = change / standard_error;

    let is_large_enough = change > MIN_RELATIVE_CHANGE * before.mean().abs();
    match TDistribution::new(degrees_of_freedom) {
        Some(distribution) if is_large_enough && !t_statistic.is_nan() => {
            distribution.two_sided_p_value(t_statistic)
        }
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const TRIALS: usize = 300;

    /// Returns a series with about 2% of noise. Each of `levels` is a length and a mean.
    fn noisy_series(random: &mut Rng, levels: &[(usize, f64)]) -> Vec<f64> {
        let mut series = Vec::new();
        for &(length, level) in levels {
            for _ in 0..length {
                // This is roughly normal, with a mean of 0 and a standard deviation of 0.5.
                let noise = random.f64() + random.f64() + random.f64() - 1.5;
                series.push(level * (1.0 + 0.04 * noise));
            }
        }
        series
    }

    /// The fraction of noisy series in which exactly the `expected` change points are found.
    fn success_rate(random: &mut Rng, levels: &[(usize, f64)], expected: &[usize]) -> f64 {
        let mut successes = 0;
        for _ in 0..TRIALS {
            if change_points(&noisy_series(random, levels)) == expected {
                successes += 1;
            }
        }
        f64::from(successes) / TRIALS as f64
    }

    #[test]
    fn level_changes_are_found_and_noise_and_spikes_are_ignored() {
        let mut random = Rng::with_seed(1);
        for (levels, expected, min_rate) in [
            (&[(40, 100.0)][..], &[][..], 0.97),
            (&[(9, 100.0), (1, 300.0), (10, 100.0)], &[], 0.97),
            (&[(5, 100.0), (5, 125.0)], &[5], 0.95),
            (&[(12, 100.0), (6, 120.0), (12, 100.0)], &[12, 18], 0.9),
        ] {
            let rate = success_rate(&mut random, levels, expected);
            assert!(rate >= min_rate, "{levels:?}: {rate}");
        }
    }

    #[test]
    fn an_empty_series_and_one_without_noise_are_handled() {
        assert!(change_points(&[]).is_empty());
        assert_eq!(change_points(&[3.0, 3.0, 3.0, 4.0, 4.0]), [3]);
    }
}
