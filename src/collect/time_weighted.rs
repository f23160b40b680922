//! Statistics of a quantity over time, where its values did not all last equally long.

use std::time::Duration;

/// A value, and for how long it held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeldValue {
    pub value: f64,
    pub duration: Duration,
}

fn total_seconds(values: &[HeldValue]) -> f64 {
    values.iter().map(|held| held.duration.as_secs_f64()).sum()
}

/// The mean over time. Returns `None` if no time passed.
pub fn mean(values: &[HeldValue]) -> Option<f64> {
    let seconds = total_seconds(values);
    let weighted = |held: &HeldValue| held.value * (held.duration.as_secs_f64() / seconds);
    (seconds > 0.0).then(|| values.iter().map(weighted).sum())
}

/// The lowest value that the quantity did not exceed for `fraction` of the time. Returns `None` if
/// there are no values.
pub fn quantile(values: &[HeldValue], fraction: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(|a, b| a.value.total_cmp(&b.value));
    let mut remaining_seconds = total_seconds(values) * fraction;
    for held in &sorted {
        remaining_seconds -= held.duration.as_secs_f64();
        if remaining_seconds <= 0.0 {
            return Some(held.value);
        }
    }
    sorted.last().map(|held| held.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_outweighs_many_short_ones() {
        let held = |(value, seconds)| HeldValue {
            value,
            duration: Duration::from_secs(seconds),
        };
        let values = [(0.0, 1), (80.0, 5), (0.0, 1), (0.0, 1)].map(held);
        assert_eq!(mean(&values), Some(50.0));
        assert_eq!(quantile(&values, 0.5), Some(80.0));
        assert_eq!(quantile(&values, 0.3), Some(0.0));
        assert_eq!(mean(&[]), None);
    }
}
