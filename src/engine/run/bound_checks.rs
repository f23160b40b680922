//! The checks that require a metric of a run to lie between `min` and `max`.

use crate::manifest::{BoundError, Scenario};
use crate::results::{Metric, Reading, Readings};
use crate::units::{Unit, format_value};

/// Why a run does not pass a bound check.
#[derive(Debug, thiserror::Error)]
pub enum BoundCheckError {
    /// `min` or `max` cannot be converted to the metric's unit.
    #[error(transparent)]
    InvalidLimit(#[from] BoundError),
    /// `actual` and `required` are formatted in the metric's unit.
    #[error("the check {check}: {metric} is {actual}, but must be {required}")]
    NotMet {
        check: String,
        metric: String,
        actual: String,
        required: String,
    },
}

/// Fails at the first metric that is not known to be within its bounds.
pub fn check_bounds(
    scenario: &Scenario,
    metrics: &[Metric],
    readings: &Readings,
) -> Result<(), BoundCheckError> {
    for (check, metric_name, bound) in scenario.bound_checks() {
        for metric in metrics {
            if !metric.matches_name(metric_name) {
                continue;
            }
            let (min, max) = bound.limits(&metric.unit)?;
            let reading = readings.get(&metric.name);
            let passes = match reading {
                Reading::Exact(value) => (min..=max).contains(&value),
                // A lower bound can show that a minimum is met, but never that a maximum is.
                Reading::AtLeast(value, _) => value >= min && bound.max.is_none(),
                Reading::Partial(..) | Reading::Absent(_) => false,
            };
            if !passes {
                return Err(BoundCheckError::NotMet {
                    check: check.clone(),
                    metric: metric.name.clone(),
                    actual: describe_reading(&reading, &metric.unit),
                    required: bound.describe(&metric.unit),
                });
            }
        }
    }
    Ok(())
}

fn describe_reading(reading: &Reading, unit: &Unit) -> String {
    match reading {
        Reading::Exact(value) => format_value(*value, unit),
        Reading::AtLeast(value, reason) => {
            let value = format_value(*value, unit);
            format!("only known to be at least {value} ({reason})")
        }
        Reading::Partial(value, reason) => {
            let value = format_value(*value, unit);
            format!("only known in part, as {value} ({reason})")
        }
        Reading::Absent(reason) => format!("absent ({reason})"),
    }
}
