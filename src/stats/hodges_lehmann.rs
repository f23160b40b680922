//! The Hodges-Lehmann estimator of the shift between two samples, with its confidence interval.
//!
//! Every pair of one value from each sample gives a *pairwise shift*. The estimate is the median of
//! those. The confidence interval holds the shifts that the Mann-Whitney test does not reject.

use super::mann_whitney::rejection_region_size;
use super::quantiles::sorted;

/// The shift from a baseline sample to a candidate sample.
pub struct HodgesLehmann {
    /// It is sorted, and not empty.
    baseline: Vec<f64>,
    /// It is sorted, and not empty.
    candidate: Vec<f64>,
    /// A shift is `candidate / baseline - 1` instead of `candidate - baseline`.
    is_relative: bool,
}

impl HodgesLehmann {
    /// The shift in the unit of the samples. Returns `None` if either is empty.
    pub fn difference(baseline: &[f64], candidate: &[f64]) -> Option<Self> {
        if baseline.is_empty() || candidate.is_empty() {
            return None;
        }
        Some(Self {
            baseline: sorted(baseline),
            candidate: sorted(candidate),
            is_relative: false,
        })
    }

    /// The shift as a fraction of the baseline. Returns `None` if either sample is empty, or has a
    /// value that is not positive.
    pub fn relative(baseline: &[f64], candidate: &[f64]) -> Option<Self> {
        if !baseline.iter().chain(candidate).all(|value| *value > 0.0) {
            return None;
        }
        Some(Self {
            is_relative: true,
            ..Self::difference(baseline, candidate)?
        })
    }

    /// The median of the pairwise shifts.
    pub fn estimate(&self) -> f64 {
        let pair_count = self.pair_count();
        let lower_middle = self.shift_at_rank(pair_count.div_ceil(2));
        let upper_middle = self.shift_at_rank(pair_count / 2 + 1);
        if self.is_relative && lower_middle != upper_middle {
            // Two ratios are averaged by their geometric mean.
            ((1.0 + lower_middle) * (1.0 + upper_middle)).sqrt() - 1.0
        } else {
            lower_middle.midpoint(upper_middle)
        }
    }

    /// The limits of the confidence interval at level `1 - alpha`, or `None` if the samples are too
    /// small for that level. Ties make the interval conservative: its coverage is never lower.
    pub fn interval(&self, alpha: f64) -> Option<[f64; 2]> {
        let rank = rejection_region_size(self.baseline.len(), self.candidate.len(), alpha);
        if rank == 0 {
            return None;
        }
        let lower = self.shift_at_rank(rank);
        let upper = self.shift_at_rank(self.pair_count() + 1 - rank);
        Some([lower, upper])
    }

    /// The smallest and the largest pairwise shift.
    pub fn extremes(&self) -> [f64; 2] {
        [self.shift_at_rank(1), self.shift_at_rank(self.pair_count())]
    }

    fn pair_count(&self) -> usize {
        self.baseline.len() * self.candidate.len()
    }

    fn shift(&self, baseline_value: f64, candidate_value: f64) -> f64 {
        if self.is_relative {
            candidate_value / baseline_value - 1.0
        } else {
            candidate_value - baseline_value
        }
    }

    /// The `rank`th smallest pairwise shift, where ranks start at 1.
    ///
    /// There may be too many pairs to hold in memory. So this is a binary search over all finite
    /// floats, for the smallest that has at least `rank` shifts at or below it.
    fn shift_at_rank(&self, rank: usize) -> f64 {
        let mut low = to_ordered_integer(f64::MIN);
        let mut high = to_ordered_integer(f64::MAX);
        while low < high {
            // The shift rounds down even for a negative sum, so `middle` is always below `high`.
            let middle = ((i128::from(low) + i128::from(high)) >> 1) as i64;
            if self.count_shifts_up_to(from_ordered_integer(middle)) >= rank {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        // Adding zero turns -0.0 into 0.0.
        from_ordered_integer(low) + 0.0
    }

    /// The number of pairwise shifts that are at most `limit`. Both samples are sorted, so a
    /// candidate value that qualifies with one baseline value does with all later ones too, and one
    /// pass over each sample is enough.
    fn count_shifts_up_to(&self, limit: f64) -> usize {
        let mut total = 0;
        let mut qualifying_candidates = 0;
        for &baseline_value in &self.baseline {
            while let Some(&candidate_value) = self.candidate.get(qualifying_candidates)
                && self.shift(baseline_value, candidate_value) <= limit
            {
                qualifying_candidates += 1;
            }
            total += qualifying_candidates;
        }
        total
    }
}

/// Maps floats to integers in the same order, as `f64::total_cmp` does.
fn to_ordered_integer(value: f64) -> i64 {
    reverse_negative_order(value.to_bits() as i64)
}

fn from_ordered_integer(integer: i64) -> f64 {
    f64::from_bits(reverse_negative_order(integer) as u64)
}

/// Read as integers, the bits of negative floats are in reverse order. Flipping all their bits but
/// the sign corrects that, and doing so again undoes it.
fn reverse_negative_order(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zero_value_has_no_relative_shift_and_an_empty_sample_has_no_shift() {
        assert!(HodgesLehmann::relative(&[0.0, 1.0], &[2.0]).is_none());
        assert!(HodgesLehmann::difference(&[], &[2.0]).is_none());
    }
}
