//! Checks whether a coefficient of a linear fit, `NAME.fixed` or `NAME.per_unit`, can be relied on.
//!
//! Each run has its own fit. A check holds for an arm if it holds in at least half of those, so that
//! one disturbed run among many does not decide it. No check holds for any other metric.

use crate::results::{FitRecord, Metric, RunRecord};

/// One of the two numbers that describe a fitted line.
#[derive(Clone, Copy)]
enum Coefficient {
    Fixed,
    PerUnit,
}

/// Whether the confidence interval of the coefficient `metric` contains zero.
pub fn interval_spans_zero<'a>(metric: &Metric, runs: impl Iterator<Item = &'a RunRecord>) -> bool {
    holds_in_typical_run(metric, runs, |fit, coefficient| {
        let [low, high] = match coefficient {
            Coefficient::Fixed => fit.fixed_interval,
            Coefficient::PerUnit => fit.per_unit_interval,
        };
        low <= 0.0 && 0.0 <= high
    })
}

/// Whether a negative fixed cost discredits the coefficient `metric`. The slope is discredited only
/// if noise cannot explain the sign, because the points are then not on a straight line.
pub fn has_negative_fixed_cost<'a>(
    metric: &Metric,
    runs: impl Iterator<Item = &'a RunRecord>,
) -> bool {
    holds_in_typical_run(metric, runs, |fit, coefficient| {
        let [_, upper_end] = fit.fixed_interval;
        match coefficient {
            Coefficient::Fixed => fit.fixed < 0.0,
            Coefficient::PerUnit => upper_end < 0.0,
        }
    })
}

fn holds_in_typical_run<'a>(
    metric: &Metric,
    runs: impl Iterator<Item = &'a RunRecord>,
    check: impl Fn(&FitRecord, Coefficient) -> bool,
) -> bool {
    let (fit_name, coefficient) = match metric.name.rsplit_once('.') {
        Some((fit_name, "fixed")) => (fit_name, Coefficient::Fixed),
        Some((fit_name, "per_unit")) => (fit_name, Coefficient::PerUnit),
        _ => return false,
    };
    let fits: Vec<&FitRecord> = runs
        .flat_map(|run| &run.fits)
        .filter(|fit| fit.name == fit_name)
        .collect();
    let matching = fits.iter().filter(|fit| check(fit, coefficient)).count();
    matching > 0 && 2 * matching >= fits.len()
}
