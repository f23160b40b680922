//! The Hodges-Lehmann estimate of how far one sample lies from another, with its interval.

use super::mann_whitney::rejected_at_each_end;

/// The shift from a baseline sample to another one.
pub struct HodgesLehmann {
    from: Vec<f64>,
    to: Vec<f64>,
    relative: bool,
}

impl HodgesLehmann {
    /// In the samples' own unit. `None` when one is empty.
    pub fn difference(from: &[f64], to: &[f64]) -> Option<Self> {
        (!from.is_empty() && !to.is_empty()).then(|| Self {
            from: super::sorted(from),
            to: super::sorted(to),
            relative: false,
        })
    }

    /// As a fraction of the baseline: the ratio less one. `None` when a value reaches zero.
    pub fn relative(from: &[f64], to: &[f64]) -> Option<Self> {
        let shift = Self::difference(from, to)?;
        (shift.from[0] > 0.0 && shift.to[0] > 0.0).then_some(Self {
            relative: true,
            ..shift
        })
    }

    pub fn estimate(&self) -> f64 {
        let pairs = self.pairs();
        let (low, high) = (self.nth(pairs.div_ceil(2)), self.nth(pairs / 2 + 1));
        if self.relative && low != high {
            ((1.0 + low) * (1.0 + high)).sqrt() - 1.0
        } else {
            low.midpoint(high)
        }
    }

    /// The shifts that a two-sided test at `alpha` does not reject. `None` with too few values.
    /// Ties make it cover more than it claims, never less.
    pub fn interval(&self, alpha: f64) -> Option<[f64; 2]> {
        let rejected = rejected_at_each_end(self.from.len(), self.to.len(), alpha);
        (rejected > 0).then(|| [self.nth(rejected), self.nth(self.pairs() + 1 - rejected)])
    }

    /// The smallest and the largest shift between any two values.
    pub fn extremes(&self) -> [f64; 2] {
        [self.nth(1), self.nth(self.pairs())]
    }

    fn pairs(&self) -> usize {
        self.from.len() * self.to.len()
    }

    fn between(&self, from: f64, to: f64) -> f64 {
        if self.relative {
            to / from - 1.0
        } else {
            to - from
        }
    }

    /// The `n`th smallest pairwise shift, by bisection, so that the pairs are never all in memory.
    fn nth(&self, n: usize) -> f64 {
        // Maps floats to integers of the same order, and back.
        let flip = |bits: i64| bits ^ (((bits >> 63) as u64) >> 1) as i64;
        let float = |key: i64| f64::from_bits(flip(key) as u64);
        let [mut low, mut high] = [f64::MIN, f64::MAX].map(|end| flip(end.to_bits() as i64));
        while low < high {
            let middle = ((i128::from(low) + i128::from(high)) >> 1) as i64;
            if self.count_up_to(float(middle)) >= n {
                high = middle
            } else {
                low = middle + 1
            }
        }
        float(low) + 0.0
    }

    fn count_up_to(&self, limit: f64) -> usize {
        let mut reached = 0;
        let within = |&from: &f64| {
            reached += self.to[reached..]
                .iter()
                .take_while(|&&to| self.between(from, to) <= limit)
                .count();
            reached
        };
        self.from.iter().map(within).sum()
    }
}
