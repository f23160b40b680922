//! Order statistics and rank tests. Pure; every input is finite.

mod change_points;
mod forecast;
mod hodges_lehmann;
mod line;
mod mann_whitney;

pub use change_points::change_points;
pub use forecast::{MIN_HISTORY_ENTRIES, Prediction, flag_outliers};
pub use hodges_lehmann::HodgesLehmann;
pub use line::{LinearFit, least_squares};
pub use mann_whitney::{mann_whitney_p_value, min_runs_for_significance};

/// The chance of a false alarm that an interval, or all the gates of a scenario together, may have.
pub const SIGNIFICANCE_LEVEL: f64 = 0.05;

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

/// The quantile by linear interpolation, as in R's type 7 and NumPy's default.
pub fn quantile(values: &[f64], fraction: f64) -> Option<f64> {
    let values = sorted(values);
    let position = values.len().checked_sub(1)? as f64 * fraction;
    let (below, above) = (
        values[position.floor() as usize],
        values[position.ceil() as usize],
    );
    Some(below + (above - below) * position.fract())
}

pub fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Reference {
        a: Vec<f64>,
        b: Vec<f64>,
        p: f64,
        p95: f64,
        difference: f64,
        interval: Option<[f64; 2]>,
        ratio: f64,
    }

    /// The values come from SciPy, by tests/fixtures/rank_tests.py.
    #[test]
    fn results_equal_scipys() {
        let cases: Vec<Reference> =
            serde_json::from_str(include_str!("../../tests/fixtures/rank_tests.json")).unwrap();
        assert!(cases.len() > 20);
        for case in cases {
            let close = |ours: f64, theirs: f64| {
                assert!(
                    (ours - theirs).abs() <= 1e-7 * theirs.abs() + 1e-12,
                    "{ours} ≠ {theirs}: {:?}",
                    case.a
                );
            };
            close(mann_whitney_p_value(&case.a, &case.b).unwrap(), case.p);
            close(mann_whitney_p_value(&case.b, &case.a).unwrap(), case.p);
            close(quantile(&case.a, 0.95).unwrap(), case.p95);
            let shift = HodgesLehmann::difference(&case.a, &case.b).unwrap();
            close(shift.estimate(), case.difference);
            assert_eq!(shift.interval(0.05).is_some(), case.interval.is_some());
            for (ours, theirs) in shift
                .interval(0.05)
                .into_iter()
                .flatten()
                .zip(case.interval.into_iter().flatten())
            {
                close(ours, theirs);
            }
            close(
                HodgesLehmann::relative(&case.a, &case.b)
                    .unwrap()
                    .estimate()
                    + 1.0,
                case.ratio,
            );
        }
    }

    #[test]
    fn five_runs_an_arm_carry_six_gated_comparisons() {
        assert_eq!(
            [1.0, 6.0, 7.0].map(|gates| min_runs_for_significance(0.05 / gates)),
            [4, 5, 6]
        );
    }

    #[test]
    fn values_that_reach_zero_have_no_ratio() {
        assert!(HodgesLehmann::relative(&[0.0, 1.0], &[2.0]).is_none());
        assert!(HodgesLehmann::difference(&[], &[2.0]).is_none());
    }
}
