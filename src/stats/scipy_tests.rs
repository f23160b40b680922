//! Compares the quantiles and the rank-based statistics with reference values from SciPy.

use super::hodges_lehmann::HodgesLehmann;
use super::mann_whitney::mann_whitney_p_value;
use super::quantiles::quantile;

/// tests/fixtures/rank_tests.py generates this file.
const REFERENCE_CASES: &str = include_str!("../../tests/fixtures/rank_tests.json");

/// Two samples, and what SciPy computes from them.
#[derive(serde::Deserialize)]
struct ScipyCase {
    a: Vec<f64>,
    b: Vec<f64>,
    /// The p-value of the Mann-Whitney test.
    p: f64,
    /// The 95th percentile of `a`.
    p95: f64,
    /// The Hodges-Lehmann estimate of `b - a`.
    difference: f64,
    /// The 95% confidence interval of `difference`.
    interval: Option<[f64; 2]>,
    /// The Hodges-Lehmann estimate of `b / a`.
    ratio: f64,
}

impl ScipyCase {
    #[track_caller]
    fn assert_close(&self, actual: f64, expected: f64) {
        assert!(
            (actual - expected).abs() <= 1e-7 * expected.abs() + 1e-12,
            "{actual} ≠ {expected}: {:?}",
            self.a
        );
    }
}

#[test]
fn results_match_scipy() {
    let cases: Vec<ScipyCase> = serde_json::from_str(REFERENCE_CASES).unwrap();
    assert!(cases.len() > 20);
    for case in cases {
        case.assert_close(mann_whitney_p_value(&case.a, &case.b).unwrap(), case.p);
        case.assert_close(mann_whitney_p_value(&case.b, &case.a).unwrap(), case.p);
        case.assert_close(quantile(&case.a, 0.95).unwrap(), case.p95);

        let shift = HodgesLehmann::difference(&case.a, &case.b).unwrap();
        case.assert_close(shift.estimate(), case.difference);
        let interval = shift.interval(0.05);
        assert_eq!(interval.is_some(), case.interval.is_some());
        if let Some([lower, upper]) = interval
            && let Some([expected_lower, expected_upper]) = case.interval
        {
            case.assert_close(lower, expected_lower);
            case.assert_close(upper, expected_upper);
        }

        let relative_shift = HodgesLehmann::relative(&case.a, &case.b).unwrap();
        case.assert_close(relative_shift.estimate() + 1.0, case.ratio);
    }
}
