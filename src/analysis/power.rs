//! What an undecided gate could have detected, and about how many runs would decide it.

use statrs::distribution::{ContinuousCDF, Normal};

use crate::stats::{median, min_runs_for_significance};

/// The normal quantile for succeeding four times in five.
const FOUR_IN_FIVE: f64 = 0.84;
/// A rank test needs this many times the runs of a t test.
const RANK_COST: f64 = 1.05;
const MOST_RUNS: f64 = 5000.0;

pub struct Power {
    /// The standard deviation of one run, judged by the typical ones.
    noise: f64,
    runs: f64,
    relative: bool,
}

impl Power {
    pub fn new(samples: [&[f64]; 2], relative: bool) -> Option<Self> {
        let scaled = |value: &f64| if relative { value.ln() } else { *value };
        // Half of the distances between two runs of one arm are below 0.954 standard deviations.
        let pairs = samples.iter().flat_map(|values| {
            (1..values.len().min(20)).flat_map(move |apart| values.iter().zip(&values[apart..]))
        });
        let noise = median(
            &pairs
                .map(|(a, b)| (scaled(a) - scaled(b)).abs())
                .collect::<Vec<_>>(),
        )? / 0.954;
        let [n1, n2] = samples.map(|values| values.len() as f64);
        Some(Self {
            noise,
            runs: 2.0 * n1 * n2 / (n1 + n2),
            relative,
        })
    }

    /// The change that one run an arm would show, were there such a test.
    fn reach(&self, alpha: f64) -> f64 {
        (Normal::standard().inverse_cdf(1.0 - alpha / 2.0) + FOUR_IN_FIVE)
            * self.noise
            * (2.0 * RANK_COST).sqrt()
    }

    /// The smallest change that these runs would usually show. `None` if they are too few to show any.
    pub fn detectable(&self, alpha: f64) -> Option<f64> {
        let change = self.reach(alpha) / self.runs.sqrt();
        (self.runs >= min_runs_for_significance(alpha) as f64).then(|| {
            if self.relative {
                change.exp_m1()
            } else {
                change
            }
        })
    }

    /// The runs an arm that would usually tell two changes apart, if they are `distance` from each other.
    pub fn runs_for(&self, distance: f64, alpha: f64) -> u32 {
        let distance = if self.relative {
            distance.abs().ln_1p()
        } else {
            distance.abs()
        };
        // Where the noise alone asks for no more runs, stray runs are what stands in the way.
        let least = (self.runs * 1.5).max(min_runs_for_significance(alpha) as f64);
        (self.reach(alpha) / distance)
            .powi(2)
            .max(least)
            .min(MOST_RUNS.max(least))
            .ceil() as u32
    }
}
