//! Formats values for people: scaled to a suitable prefix, and rounded.

use super::unit::Unit;

/// The multiples of a base unit, in ascending order, each as its factor and its symbol.
type UnitMultiples<'a> = [(f64, &'a str)];

const BYTE_MULTIPLES: &UnitMultiples = &[
    (1.0, "B"),
    (1e3, "kB"),
    (1e6, "MB"),
    (1e9, "GB"),
    (1e12, "TB"),
];
const SECOND_MULTIPLES: &UnitMultiples = &[(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s")];

const SIGNIFICANT_DIGITS: f64 = 3.0;
const MAX_DECIMALS: f64 = 9.0;

/// One multiple of a unit, such as MB. Values that are shown side by side share a scale, so that
/// they can be compared at a glance.
pub struct Scale {
    /// The number of base units in the multiple.
    factor: f64,
    /// What follows the number, such as " MB/s" or "%".
    suffix: String,
}

impl Scale {
    /// Returns the multiple of `unit` that suits values of about `magnitude`.
    pub fn new(unit: &Unit, magnitude: f64) -> Self {
        let (numerator, denominator) = unit.parts();
        let (factor, symbol) = match numerator {
            "bytes" => choose_multiple(BYTE_MULTIPLES, magnitude),
            // Zero is shown as "0 s", and not as "0 ns".
            "s" if magnitude != 0.0 => choose_multiple(SECOND_MULTIPLES, magnitude),
            "count" => (1.0, ""),
            other => (1.0, other),
        };
        let space = if matches!(symbol, "" | "%") { "" } else { " " };
        let suffix = match denominator {
            None => format!("{space}{symbol}"),
            Some("tokens") => format!("{space}{symbol}/token"),
            Some(denominator) => format!("{space}{symbol}/{denominator}"),
        };
        Self { factor, suffix }
    }

    /// Formats a value without its unit. It has decimals only as far as its third significant
    /// digit, and none if it is a whole number.
    pub fn format_number(&self, value: f64) -> String {
        let scaled = value / self.factor;
        if scaled.fract() == 0.0 {
            return format!("{:.0}", without_negative_zero(scaled));
        }
        let digits_before_point = scaled.abs().log10().floor() + 1.0;
        let decimals = (SIGNIFICANT_DIGITS - digits_before_point).clamp(0.0, MAX_DECIMALS) as usize;
        format!("{scaled:.decimals$}")
    }

    /// Formats a value with its unit.
    pub fn format(&self, value: f64) -> String {
        format!("{}{}", self.format_number(value), self.suffix)
    }

    /// Formats a round value, such as a threshold, with up to six decimals and no trailing zeros.
    pub fn format_short(&self, value: f64) -> String {
        let padded = format!("{:.6}", without_negative_zero(value / self.factor));
        let number = padded.trim_end_matches('0').trim_end_matches('.');
        format!("{number}{}", self.suffix)
    }

    /// Formats a difference with its sign. A difference between percentages is shown in percentage
    /// points, so that it is not taken for a relative change.
    pub fn format_difference(&self, value: f64) -> String {
        let plus_sign = if value > 0.0 { "+" } else { "" };
        let suffix = if self.suffix == "%" {
            " points"
        } else {
            &self.suffix
        };
        format!("{plus_sign}{}{suffix}", self.format_number(value))
    }
}

/// Returns the largest multiple that is not above `magnitude`, or else the smallest.
fn choose_multiple<'a>(multiples: &UnitMultiples<'a>, magnitude: f64) -> (f64, &'a str) {
    let largest_fitting = multiples
        .iter()
        .rfind(|(factor, _)| *factor <= magnitude.abs());
    *largest_fitting.unwrap_or(&multiples[0])
}

/// Turns -0.0, which would be printed as "-0", into 0.0.
fn without_negative_zero(value: f64) -> f64 {
    value + 0.0
}

/// Formats one value with its unit, at the scale that suits it.
pub fn format_value(value: f64, unit: &Unit) -> String {
    Scale::new(unit, value).format(value)
}

/// Formats a relative change as a signed percentage, so 0.031 gives "+3.1%".
pub fn format_percent_change(fraction: f64) -> String {
    let percent = fraction * 100.0;
    let rounds_to_zero = percent.abs() < 0.05;
    if rounds_to_zero {
        "0.0%".into()
    } else if percent.abs() < 100.0 {
        format!("{percent:+.1}%")
    } else {
        format!("{percent:+.0}%")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_scaled_and_rounded() {
        assert_eq!(format_value(321_400_000.0, &Unit::bytes()), "321 MB");
        assert_eq!(
            format_value(10_240.0, &Unit::bytes().per_second()),
            "10.2 kB/s"
        );
        assert_eq!(format_value(0.07612, &Unit::seconds()), "76.1 ms");
        assert_eq!(format_value(0.0, &Unit::seconds()), "0 s");
        assert_eq!(format_value(0.9712, &Unit::percent()), "0.971%");
        assert_eq!(format_value(17.0, &Unit::count()), "17");
        assert_eq!(format_value(3.25, &Unit::count().per_second()), "3.25/s");
        assert_eq!(format_percent_change(-0.031), "-3.1%");
        assert_eq!(format_percent_change(-0.0001), "0.0%");
    }
}
