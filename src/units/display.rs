//! Values scaled and rounded for people.

use super::Unit;

/// One multiple of a unit, so that values shown side by side can be compared at a glance.
pub struct Scale {
    factor: f64,
    suffix: String,
}

impl Scale {
    /// The multiple that suits values of about `magnitude`.
    pub fn new(unit: &Unit, magnitude: f64) -> Self {
        let (top, per) = unit.parts();
        let steps: &[(f64, &str)] = match top {
            "bytes" => &[
                (1.0, "B"),
                (1e3, "kB"),
                (1e6, "MB"),
                (1e9, "GB"),
                (1e12, "TB"),
            ],
            "s" if magnitude != 0.0 => &[(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s")],
            "count" => &[(1.0, "")],
            _ => &[(1.0, top)],
        };
        let (factor, name) = *steps
            .iter()
            .rfind(|(factor, _)| magnitude.abs() >= *factor)
            .unwrap_or(&steps[0]);
        let space = if matches!(name, "" | "%") { "" } else { " " };
        let per = per
            .map(|per| format!("/{}", if per == "tokens" { "token" } else { per }))
            .unwrap_or_default();
        Self {
            factor,
            suffix: format!("{space}{name}{per}"),
        }
    }

    /// Three significant digits, without the unit.
    pub fn format_number(&self, value: f64) -> String {
        let scaled = value / self.factor;
        if scaled.fract() == 0.0 {
            return format!("{:.0}", scaled + 0.0);
        }
        let decimals = (2.0 - scaled.abs().log10().floor()).clamp(0.0, 9.0) as usize;
        format!("{scaled:.decimals$}")
    }

    pub fn format(&self, value: f64) -> String {
        format!("{}{}", self.format_number(value), self.suffix)
    }

    /// For a round value: without zeros at the end, but with every other digit.
    pub fn format_short(&self, value: f64) -> String {
        let number = format!("{:.6}", value / self.factor + 0.0);
        format!(
            "{}{}",
            number.trim_end_matches('0').trim_end_matches('.'),
            self.suffix
        )
    }

    /// With its sign. A difference between percentages is in points, so that it is not taken for a ratio.
    pub fn format_difference(&self, value: f64) -> String {
        let suffix = if self.suffix == "%" {
            " points"
        } else {
            &self.suffix
        };
        format!(
            "{}{}{suffix}",
            if value > 0.0 { "+" } else { "" },
            self.format_number(value)
        )
    }
}

/// One value with its unit.
pub fn format_value(value: f64, unit: &Unit) -> String {
    Scale::new(unit, value).format(value)
}

/// A fraction as a signed percentage.
pub fn format_percent_change(fraction: f64) -> String {
    match fraction * 100.0 {
        percent if percent.abs() < 0.05 => "0.0%".into(),
        percent if percent.abs() < 100.0 => format!("{percent:+.1}%"),
        percent => format!("{percent:+.0}%"),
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
