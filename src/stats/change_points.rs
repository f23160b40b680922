//! Where a series moved to a new level and stayed there.

use std::ops::Range;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::median;

/// The chance of finding a change in a series that has none.
const ALPHA: f64 = 0.01;
/// A smaller share of the level is not worth a name, however certain.
const SMALLEST: f64 = 0.02;
/// One value alone is a spike.
const SHORTEST: usize = 2;

/// The index of the first value of each new level.
pub fn change_points(values: &[f64]) -> Vec<usize> {
    let values = without_spikes(values);
    // Splitting without testing finds a rise that is undone later, which hides from a test on the whole.
    let (mut edges, mut pending) = (vec![0, values.len()], Vec::from_iter(Some(0..values.len())));
    while let Some(part) = pending.pop() {
        if let Some(cut) = best_cut(&values, &part) {
            edges.push(cut);
            pending.extend([part.start..cut, cut..part.end]);
        }
    }
    edges.sort_unstable();
    let doubt = |edges: &[usize]| p_value(&values[edges[0]..edges[1]], &values[edges[1]..edges[2]]);
    let mut doubts: Vec<f64> = edges.windows(3).map(doubt).collect();
    // Among so many cuts, each chosen for its size, one is easily large by chance.
    let limit = ALPHA / (values.len() as f64).powf(1.5);
    while let Some(weakest) = (0..doubts.len())
        .max_by(|a, b| doubts[*a].total_cmp(&doubts[*b]))
        .filter(|at| doubts[*at] > limit)
    {
        edges.remove(weakest + 1);
        doubts.remove(weakest);
        for at in weakest.saturating_sub(1)..(weakest + 1).min(doubts.len()) {
            doubts[at] = doubt(&edges[at..at + 3]);
        }
    }
    edges[1..edges.len() - 1].to_vec()
}

/// A value that is far to one side of both its neighbours takes the nearer one's place.
fn without_spikes(values: &[f64]) -> Vec<f64> {
    let steps: Vec<f64> = values
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).abs())
        .collect();
    let far = 5.0 * median(&steps).unwrap_or(0.0);
    let mut calm = values.to_vec();
    for (index, three) in values.windows(3).enumerate() {
        let between = three[1].clamp(three[0].min(three[2]), three[0].max(three[2]));
        calm[index + 1] = if (three[1] - between).abs() > far {
            between
        } else {
            three[1]
        };
    }
    calm
}

/// The cut that leaves the least squared error.
fn best_cut(values: &[f64], part: &Range<usize>) -> Option<usize> {
    let (mean, n, mut sum) = (values[part.clone()].mean(), part.len(), 0.0);
    let gains = values[part.clone()].iter().zip(1..n).map(|(value, left)| {
        sum += value - mean;
        (left, sum * sum / (left * (n - left)) as f64)
    });
    let allowed =
        gains.filter(|(left, gain)| *left >= SHORTEST && n - left >= SHORTEST && *gain > 0.0);
    allowed
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(left, _)| part.start + left)
}

/// Student's test for two samples.
fn p_value(before: &[f64], after: &[f64]) -> f64 {
    let (n1, n2, step) = (
        before.len() as f64,
        after.len() as f64,
        (after.mean() - before.mean()).abs(),
    );
    let variance =
        (before.variance() * (n1 - 1.0) + after.variance() * (n2 - 1.0)) / (n1 + n2 - 2.0);
    let t = step / (variance.max(0.0) * (1.0 / n1 + 1.0 / n2)).sqrt();
    match StudentsT::new(0.0, 1.0, n1 + n2 - 2.0) {
        Ok(distribution) if step > SMALLEST * before.mean().abs() && !t.is_nan() => {
            2.0 * distribution.sf(t.min(1e100))
        }
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With about 2% of noise.
    fn series(random: &mut fastrand::Rng, levels: &[(usize, f64)]) -> Vec<f64> {
        let values = levels
            .iter()
            .flat_map(|(length, level)| std::iter::repeat_n(*level, *length));
        values
            .map(|level| level * (1.0 + 0.04 * ((0..3).map(|_| random.f64()).sum::<f64>() - 1.5)))
            .collect()
    }

    #[test]
    fn steps_are_found_where_they_are_and_noise_and_spikes_are_not() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut share_right = |levels: &[(usize, f64)], expected: &[usize]| {
            (0..300)
                .filter(|_| change_points(&series(&mut random, levels)) == expected)
                .count() as f64
                / 300.0
        };
        for (levels, expected, least) in [
            (&[(40, 100.0)][..], &[][..], 0.97),
            (&[(9, 100.0), (1, 300.0), (10, 100.0)], &[], 0.97),
            (&[(5, 100.0), (5, 125.0)], &[5], 0.95),
            (&[(12, 100.0), (6, 120.0), (12, 100.0)], &[12, 18], 0.9),
        ] {
            let right = share_right(levels, expected);
            assert!(right >= least, "{levels:?}: {right}");
        }
        assert_eq!(
            [
                change_points(&[]),
                change_points(&[3.0, 3.0, 3.0, 4.0, 4.0])
            ],
            [vec![], vec![3]]
        );
    }
}
