//! A linear axis, which maps values to positions and chooses the ticks.

use serde::Serialize;

use crate::units::{Scale, Unit};

/// The margin at each end of an axis, as a fraction of the range of its values.
const MARGIN_OF_RANGE: f64 = 0.06;

/// The least margin, as a fraction of the largest value. Without it, values that differ by a
/// thousandth would spread over the whole chart and look far apart.
const MIN_MARGIN_OF_MAGNITUDE: f64 = 0.01;

/// Values that differ by no more than this fraction would be drawn on top of each other.
const MAX_SPREAD_OF_CONSTANT: f64 = 1e-3;

/// A phone's screen has no room for more labels.
const MAX_TICKS: u32 = 4;

#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
}

#[derive(Debug, Serialize)]
pub struct Tick {
    #[serde(rename = "at")]
    pub position: f64,
    pub label: String,
}

impl Axis {
    pub fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// An axis that covers `values` with a margin. If they start at zero, so does the axis.
    pub fn covering(values: impl IntoIterator<Item = f64>) -> Self {
        let [min, max] = min_and_max(values).unwrap_or([0.0, 1.0]);
        let magnitude = max.abs().max(min.abs());
        let margin = ((max - min) * MARGIN_OF_RANGE).max(magnitude * MIN_MARGIN_OF_MAGNITUDE);
        let margin = if margin > 0.0 { margin } else { 1.0 };
        Self {
            low: if min == 0.0 { 0.0 } else { min - margin },
            high: max + margin,
        }
    }

    /// The position of `value` as a percentage with one decimal. A value outside the axis is put at
    /// the nearer end.
    pub fn position(self, value: f64) -> f64 {
        let fraction = (value - self.low) / (self.high - self.low);
        if fraction.is_nan() {
            return 0.0;
        }
        (fraction.clamp(0.0, 1.0) * 1000.0).round() / 10.0
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Ticks at round values, labelled by `format_label`.
    pub fn ticks(self, format_label: impl Fn(f64) -> String) -> Vec<Tick> {
        let step = self.tick_step();
        let first_multiple = (self.low / step).ceil();
        let mut ticks = Vec::new();
        for index in 0..=MAX_TICKS {
            let value = (first_multiple + f64::from(index)) * step;
            if self.contains(value) {
                ticks.push(Tick {
                    position: self.position(value),
                    label: format_label(value),
                });
            }
        }
        ticks.dedup_by(|a, b| a.label == b.label);
        ticks
    }

    /// Ticks that are labelled in `unit`. A compound unit such as "tokens/s" is long, so only the
    /// last label has it.
    pub fn ticks_in_unit(self, unit: &Unit) -> Vec<Tick> {
        let scale = Scale::new(unit, self.high.abs().max(self.low.abs()));
        let mut ticks = self.ticks(|value| scale.format_short(value));
        let (_, denominator) = unit.parts();
        if denominator.is_some()
            && let Some((_, earlier_ticks)) = ticks.split_last_mut()
        {
            for tick in earlier_ticks {
                if let Some(end_of_number) = tick.label.find(' ') {
                    tick.label.truncate(end_of_number);
                }
            }
        }
        ticks
    }

    /// The smallest round distance between ticks that gives no more than `MAX_TICKS` of them.
    fn tick_step(self) -> f64 {
        let min_step = (self.high - self.low) / f64::from(MAX_TICKS);
        let power_of_ten = 10_f64.powf(min_step.log10().floor());
        let round_steps = [1.0, 2.0, 2.5, 5.0].map(|factor| factor * power_of_ten);
        let step = round_steps.into_iter().find(|step| *step > min_step);
        step.unwrap_or(10.0 * power_of_ten)
    }
}

/// Whether a chart of `values` would show nothing but one level. That is so if there are none.
pub fn is_constant(values: impl IntoIterator<Item = f64>) -> bool {
    let [min, max] = min_and_max(values).unwrap_or_default();
    max - min <= max.abs().max(min.abs()) * MAX_SPREAD_OF_CONSTANT
}

/// Returns `None` if there are no values.
pub fn min_and_max(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let mut min = f64::MAX;
    let mut max = f64::MIN;
    for value in values {
        min = min.min(value);
        max = max.max(value);
    }
    (min <= max).then_some([min, max])
}
