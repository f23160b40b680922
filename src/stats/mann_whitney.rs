//! The two-sided Mann-Whitney U test, also known as the Wilcoxon rank-sum test.
//!
//! For small samples the p-value is exact, even with ties. statrs has this test too, but its exact
//! form is wrong when the first sample is no larger than the second.

use statrs::distribution::{ContinuousCDF, Normal};

use super::quantiles::sorted;

/// The exact distribution is used while the product of the sample sizes is at most this, which
/// allows 30 runs against 30. Beyond that, the normal approximation is used.
const MAX_PAIRS_FOR_EXACT_TEST: usize = 900;
const CONTINUITY_CORRECTION: f64 = 0.5;
/// A tail probability that equals its limit must not exceed it through rounding errors.
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// The p-value for the hypothesis that `a` and `b` come from the same distribution. Returns `None`
/// if either is empty.
pub fn mann_whitney_p_value(a: &[f64], b: &[f64]) -> Option<f64> {
    let (smaller, larger) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    if smaller.is_empty() {
        return None;
    }
    let pooled = sorted(&[smaller, larger].concat());
    let doubled_rank_sum: usize = smaller
        .iter()
        .map(|value| doubled_rank(&pooled, *value))
        .sum();
    let tail_probability = if smaller.len() * larger.len() <= MAX_PAIRS_FOR_EXACT_TEST {
        exact_tail_probability(&pooled, smaller.len(), doubled_rank_sum)
    } else {
        approximate_tail_probability(&pooled, smaller.len(), doubled_rank_sum)
    };
    Some((2.0 * tail_probability).min(1.0))
}

/// Twice the rank of `value` in the sorted `pooled`, where ranks start at 1. Tied values share the
/// mean of their ranks, which may end in .5; doubling keeps it an integer.
fn doubled_rank(pooled: &[f64], value: f64) -> usize {
    let first_rank = pooled.partition_point(|other| *other < value) + 1;
    let last_rank = pooled.partition_point(|other| *other <= value);
    first_rank + last_rank
}

/// The one-sided probability that `sample_size` values drawn at random from `pooled` have a rank
/// sum as extreme as the observed one.
fn exact_tail_probability(pooled: &[f64], sample_size: usize, doubled_rank_sum: usize) -> f64 {
    let doubled_ranks: Vec<usize> = pooled
        .iter()
        .map(|value| doubled_rank(pooled, *value))
        .collect();
    let probabilities = rank_sum_distribution(&doubled_ranks, sample_size);
    let lower_tail: f64 = probabilities[..=doubled_rank_sum].iter().sum();
    let upper_tail: f64 = probabilities[doubled_rank_sum..].iter().sum();
    lower_tail.min(upper_tail)
}

/// The same probability by the normal approximation, with corrections for ties and continuity.
fn approximate_tail_probability(
    pooled: &[f64],
    sample_size: usize,
    doubled_rank_sum: usize,
) -> f64 {
    let n = pooled.len() as f64;
    let n1 = sample_size as f64;
    let n2 = n - n1;
    let tie_correction: f64 = pooled
        .chunk_by(|a, b| a == b)
        .map(|tied_values| tied_values.len() as f64)
        .map(|count| count.powi(3) - count)
        .sum();
    let variance = n1 * n2 / 12.0 * (n + 1.0 - tie_correction / (n * (n - 1.0)));
    if variance <= 0.0 {
        // All values are equal.
        return 1.0;
    }
    let expected_doubled_rank_sum = n1 * (n + 1.0);
    let deviation = (doubled_rank_sum as f64 - expected_doubled_rank_sum).abs() / 2.0;
    Normal::standard().sf((deviation - CONTINUITY_CORRECTION) / variance.sqrt())
}

/// The null distribution of the rank sum. Element `s` is the probability that `sample_size` of the
/// ascending `ranks`, drawn at random without replacement, add up to `s`.
fn rank_sum_distribution(ranks: &[usize], sample_size: usize) -> Vec<f64> {
    let max_sum: usize = ranks.iter().rev().take(sample_size).sum();
    // `subset_counts[k][s]` is the number of ways to get the sum `s` from `k` of the ranks so far.
    let mut subset_counts = vec![vec![0.0; max_sum + 1]; sample_size + 1];
    subset_counts[0][0] = 1.0;
    for (index, &rank) in ranks.iter().enumerate() {
        // Going from the largest subsets down uses each rank at most once.
        for size in (1..=sample_size.min(index + 1)).rev() {
            let (smaller_sizes, from_this_size) = subset_counts.split_at_mut(size);
            let without_rank = &smaller_sizes[size - 1];
            let with_rank = &mut from_this_size[0][rank..];
            for (count, added) in with_rank.iter_mut().zip(without_rank) {
                *count += added;
            }
        }
    }
    let counts = &subset_counts[sample_size];
    let total: f64 = counts.iter().sum();
    counts.iter().map(|count| count / total).collect()
}

/// The number of values of the U statistic in each tail of the rejection region, for samples of
/// sizes `n1` and `n2` without ties. A result of 3 means that a two-sided test at level `alpha`
/// rejects U = 0, 1 and 2, and 0 means that the samples are too small to reject anything.
pub(super) fn rejection_region_size(n1: usize, n2: usize, alpha: f64) -> usize {
    if n1 * n2 > MAX_PAIRS_FOR_EXACT_TEST {
        let pair_count = (n1 * n2) as f64;
        let mean = pair_count / 2.0;
        let standard_deviation = (pair_count * (n1 + n2 + 1) as f64 / 12.0).sqrt();
        let z = Normal::standard().inverse_cdf(alpha / 2.0);
        return (mean + CONTINUITY_CORRECTION + z * standard_deviation) as usize;
    }
    let sample_size = n1.min(n2);
    let ranks: Vec<usize> = (1..=n1 + n2).collect();
    let probabilities = rank_sum_distribution(&ranks, sample_size);
    // U is the rank sum minus its smallest possible value.
    let min_rank_sum = sample_size * (sample_size + 1) / 2;
    let max_tail_probability = alpha / 2.0 * (1.0 + RELATIVE_TOLERANCE);
    let mut tail_probability = 0.0;
    let mut rejected_count = 0;
    for probability in &probabilities[min_rank_sum..] {
        tail_probability += probability;
        if tail_probability > max_tail_probability {
            break;
        }
        rejected_count += 1;
    }
    rejected_count
}

/// The fewest runs per arm with which the test can reach a p-value of `alpha`.
pub fn min_runs_for_significance(alpha: f64) -> usize {
    (1..)
        .find(|&runs| smallest_p_value(runs) <= alpha)
        .unwrap_or(usize::MAX)
}

/// The p-value of two samples of size `n` that do not overlap, which is 2 / C(2n, n).
fn smallest_p_value(n: usize) -> f64 {
    let one_sided: f64 = (1..=n).map(|i| i as f64 / (n + i) as f64).product();
    2.0 * one_sided
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_runs_per_arm_allow_at_most_six_gated_comparisons() {
        assert_eq!(min_runs_for_significance(0.05), 4);
        assert_eq!(min_runs_for_significance(0.05 / 6.0), 5);
        assert_eq!(min_runs_for_significance(0.05 / 7.0), 6);
    }
}
