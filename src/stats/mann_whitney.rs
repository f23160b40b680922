//! The two-sided Mann-Whitney test: exact, ties included, up to `EXACT_PAIRS`.
//!
//! statrs has this test, but its exact form is wrong when the first sample is no larger than the second.

use statrs::distribution::{ContinuousCDF, Normal};

/// Up to 30 runs against 30. Beyond that the normal approximation takes over.
const EXACT_PAIRS: usize = 900;

pub fn mann_whitney_p_value(a: &[f64], b: &[f64]) -> Option<f64> {
    let (small, large) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    if small.is_empty() {
        return None;
    }
    let pooled = super::sorted(&[small, large].concat());
    // Doubling keeps the mid-ranks of ties whole.
    let doubled_rank = |value: &f64| {
        pooled.partition_point(|other| other < value)
            + pooled.partition_point(|other| other <= value)
            + 1
    };
    let observed: usize = small.iter().map(doubled_rank).sum();
    let tail = if small.len() * large.len() <= EXACT_PAIRS {
        let chances = rank_sum_chances(
            &pooled.iter().map(doubled_rank).collect::<Vec<_>>(),
            small.len(),
        );
        f64::min(
            chances[..=observed].iter().sum(),
            chances[observed..].iter().sum(),
        )
    } else {
        let (n1, n2, n) = (small.len() as f64, large.len() as f64, pooled.len() as f64);
        let ties: f64 = pooled
            .chunk_by(|x, y| x == y)
            .map(|run| run.len() as f64)
            .map(|t| t.powi(3) - t)
            .sum();
        let variance = n1 * n2 / 12.0 * (n + 1.0 - ties / (n * (n - 1.0)));
        let distance = (observed as f64 - n1 * (n + 1.0)).abs() / 2.0 - 0.5;
        if variance > 0.0 {
            Normal::standard().sf(distance / variance.sqrt())
        } else {
            1.0
        }
    };
    Some((2.0 * tail).min(1.0))
}

/// The chance of each sum when `take` of the ascending `ranks` are drawn at random.
fn rank_sum_chances(ranks: &[usize], take: usize) -> Vec<f64> {
    let largest: usize = ranks.iter().rev().take(take).sum();
    let mut ways = vec![vec![0.0; largest + 1]; take + 1];
    ways[0][0] = 1.0;
    for (seen, &rank) in ranks.iter().enumerate() {
        for drawn in (1..=take.min(seen + 1)).rev() {
            let (fewer, these) = ways.split_at_mut(drawn);
            for (sum, before) in these[0][rank..].iter_mut().zip(&fewer[drawn - 1]) {
                *sum += before;
            }
        }
    }
    let total: f64 = ways[take].iter().sum();
    ways[take].iter().map(|count| count / total).collect()
}

/// How many values of U, counted from zero, a two-sided test at `alpha` rejects at each end.
pub(super) fn rejected_at_each_end(n1: usize, n2: usize, alpha: f64) -> usize {
    if n1 * n2 > EXACT_PAIRS {
        let pairs = (n1 * n2) as f64;
        let deviation = (pairs * (n1 + n2 + 1) as f64 / 12.0).sqrt();
        return (pairs / 2.0 + 0.5 + Normal::standard().inverse_cdf(alpha / 2.0) * deviation)
            as usize;
    }
    let take = n1.min(n2);
    let chances = rank_sum_chances(&(1..=n1 + n2).collect::<Vec<_>>(), take);
    let mut tail = 0.0;
    let inside_tail = |chance: &&f64| {
        tail += **chance;
        tail <= alpha / 2.0 * (1.0 + 1e-9)
    };
    chances[take * (take + 1) / 2..]
        .iter()
        .take_while(inside_tail)
        .count()
}

/// The fewest runs an arm with which p can come down to `alpha`.
pub fn min_runs_for_significance(alpha: f64) -> usize {
    let smallest_p = |n: usize| 2.0 * (1..=n).map(|i| i as f64 / (n + i) as f64).product::<f64>();
    (1..)
        .find(|&n| smallest_p(n) <= alpha)
        .unwrap_or(usize::MAX)
}
