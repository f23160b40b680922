//! A number with a unit, such as `300 MB`, `5%` or `1m30s`.

use std::str::FromStr;

use serde::Deserialize;

use super::schema_macros::named_schema;
use super::unit::Unit;
use super::written_unit::{ParseUnitError, WrittenUnit};

/// A value in its base unit. A number that was written without a unit has the empty unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    pub value: f64,
    pub unit: Unit,
}

/// Why some text is not a quantity. Each variant holds the text.
#[derive(Debug, thiserror::Error)]
pub enum ParseQuantityError {
    #[error("`{0}` does not start with a number")]
    NoNumber(String),
    #[error("the comma in `{0}` is ambiguous; write 1.5 or 1500")]
    AmbiguousComma(String),
    /// It has several numbers, and is not a positive duration such as `1m30s`.
    #[error("`{0}` is not a number followed by a unit")]
    SeveralNumbers(String),
    #[error("`{0}` is too large")]
    TooLarge(String),
    #[error(transparent)]
    InvalidUnit(#[from] ParseUnitError),
}

/// Why a quantity cannot be compared with the values of a metric.
#[derive(Debug, thiserror::Error)]
pub enum UnitMismatch {
    #[error("{value} needs a unit, since the metric is in {expected}")]
    Missing { value: f64, expected: Unit },
    #[error("this value is in {given}, but the metric is a plain number")]
    Unexpected { given: Unit },
    #[error("this value is in {given}, but the metric is in {expected}")]
    Wrong { given: Unit, expected: Unit },
}

impl Quantity {
    /// Returns the value as a threshold on a metric that is measured in `metric_unit`.
    pub fn value_in(&self, metric_unit: &Unit) -> Result<f64, UnitMismatch> {
        self.check_comparable_with(metric_unit)?;
        Ok(self.value)
    }

    /// The units must be equal. The unit may be left out where that is not ambiguous: for zero, and
    /// for a metric such as `tokens/s` that is written at only one scale.
    fn check_comparable_with(&self, metric_unit: &Unit) -> Result<(), UnitMismatch> {
        if self.unit == *metric_unit {
            return Ok(());
        }
        if self.unit.is_plain() {
            if self.value == 0.0 || !metric_unit.has_prefixes() {
                return Ok(());
            }
            return Err(UnitMismatch::Missing {
                value: self.value,
                expected: metric_unit.clone(),
            });
        }
        let given = self.unit.clone();
        if metric_unit.is_plain() {
            return Err(UnitMismatch::Unexpected { given });
        }
        Err(UnitMismatch::Wrong {
            given,
            expected: metric_unit.clone(),
        })
    }
}

/// Returns the number at the start of `text`, and the text after it. Underscores may separate
/// digits.
fn split_leading_number(text: &str) -> Result<(f64, &str), ParseQuantityError> {
    let after_mantissa =
        text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-._".contains(c));
    let rest = strip_exponent(after_mantissa).unwrap_or(after_mantissa);
    if rest.starts_with(',') {
        return Err(ParseQuantityError::AmbiguousComma(text.into()));
    }
    let number_text = &text[..text.len() - rest.len()];
    match number_text.replace('_', "").parse::<f64>() {
        Ok(number) if number.is_finite() => Ok((number, rest.trim_start())),
        _ => Err(ParseQuantityError::NoNumber(text.into())),
    }
}

/// Returns the text after a leading exponent such as `e-3`. An `e` without digits is not an
/// exponent: it may be the start of a unit, as in `5events`.
fn strip_exponent(text: &str) -> Option<&str> {
    let signed_digits = text.strip_prefix(['e', 'E'])?;
    let digits = signed_digits
        .strip_prefix(['+', '-'])
        .unwrap_or(signed_digits);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < digits.len()).then_some(rest)
}

/// Splits `text` before its first digit, so `m30s` gives `m` and `30s`.
fn split_before_digit(text: &str) -> (&str, &str) {
    let first_digit = text.find(|c: char| c.is_ascii_digit());
    text.split_at(first_digit.unwrap_or(text.len()))
}

impl FromStr for Quantity {
    type Err = ParseQuantityError;

    /// Parses a number and its unit. A duration may have several parts, as in `1m30s`.
    fn from_str(text: &str) -> Result<Self, ParseQuantityError> {
        let (first_number, mut rest) = split_leading_number(text.trim())?;
        let mut number = first_number;
        let mut total = 0.0;
        let mut has_several_parts = false;
        loop {
            let (unit_text, next_parts) = split_before_digit(rest);
            let unit = WrittenUnit::from_str(unit_text.trim())?;
            has_several_parts |= !next_parts.is_empty();
            if has_several_parts && (unit.base != Unit::seconds() || first_number < 0.0) {
                return Err(ParseQuantityError::SeveralNumbers(text.into()));
            }
            total += unit.to_base(number);
            if !total.is_finite() {
                return Err(ParseQuantityError::TooLarge(text.into()));
            }
            if next_parts.is_empty() {
                return Ok(Self {
                    value: total,
                    unit: unit.base,
                });
            }
            let (next_number, after_number) = split_leading_number(next_parts)?;
            number = next_number;
            rest = after_number;
        }
    }
}

/// Accepts a string, or a number without a unit.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

named_schema!(Quantity, "Quantity", {
    "type": ["string", "number"],
    "description": "A number with its unit.",
    "examples": ["5%", "300 MB", "3/s", 40]
});

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::{ByteSize, Span};

    fn value_and_unit(text: &str) -> (f64, String) {
        let quantity: Quantity = text.parse().unwrap();
        (quantity.value, quantity.unit.to_string())
    }

    #[test]
    fn spellings_of_one_quantity_agree() {
        for text in [
            "90s",
            "90 s",
            "1m30s",
            "1 min 30 sec",
            "1.5min",
            " 90000 ms ",
            "9e1s",
            "0h1m30s",
        ] {
            assert_eq!(value_and_unit(text), (90.0, "s".into()), "{text}");
        }
        assert_eq!(value_and_unit("300ms"), value_and_unit("0.3s"));
        assert_eq!(value_and_unit("1.5 GiB"), (1_610_612_736.0, "bytes".into()));
        assert_eq!(value_and_unit("300MB"), value_and_unit("300\u{a0}mb"));
        assert_eq!(value_and_unit("10 kB/s"), (10_000.0, "bytes/s".into()));
        assert_eq!(value_and_unit("120/min"), (2.0, "/s".into()));
        assert_eq!(value_and_unit("5 %"), (5.0, "%".into()));
        assert_eq!(value_and_unit("40 tokens/s"), (40.0, "tokens/s".into()));
    }

    #[test]
    fn ambiguous_or_wrong_text_is_refused_with_the_cause() {
        for (text, cause) in [
            ("60", "needs a unit"),
            ("1,5s", "ambiguous"),
            ("5 MB", "not a duration"),
            ("5M", "not a duration"),
            ("1m30", "not a number followed by a unit"),
            ("1 500 ms", "not a number followed by a unit"),
            ("-1s", "between zero and a year"),
            ("1e300h", "between zero and a year"),
            ("soon", "does not start with a number"),
        ] {
            let error = text.parse::<Span>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
        assert!("300 Mb".parse::<ByteSize>().is_err());
    }

    #[test]
    fn a_bare_threshold_is_refused_where_the_scale_is_unclear() {
        let bare: Quantity = "300".parse().unwrap();
        assert!(bare.value_in(&Unit::bytes()).is_err());
        assert!(bare.value_in(&Unit::seconds()).is_err());
        assert_eq!(bare.value_in(&Unit::count().per_second()).unwrap(), 300.0);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn no_text_panics(text in "[-+0-9eE._, µ/%a-zMB]{0,12}|\\PC{0,8}") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                proptest::prop_assert!(quantity.value.is_finite());
            }
            let _ = (text.parse::<Span>(), text.parse::<ByteSize>());
        }
    }
}
