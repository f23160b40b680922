//! Numbers that carry a unit: any quantity, a span of time, a size.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use super::{Unit, WrittenUnit, format_value, manifest_string, named_schema};

/// A value in its base unit. A bare number has the empty unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    pub value: f64,
    pub unit: Unit,
}

impl Quantity {
    /// The value as a threshold on a metric measured in `unit`.
    pub fn value_in(&self, unit: &Unit) -> Result<f64, String> {
        let bare = self.unit.is_plain();
        if self.unit == *unit || bare && (self.value == 0.0 || !unit.has_prefixes()) {
            Ok(self.value)
        } else if bare {
            Err(format!(
                "{} needs a unit, since the metric is in {unit}",
                self.value
            ))
        } else if unit.is_plain() {
            Err(format!(
                "this is in {}, but the metric is a plain number",
                self.unit
            ))
        } else {
            Err(format!(
                "this is in {}, but the metric is in {unit}",
                self.unit
            ))
        }
    }
}

/// Splits the leading number off `text`.
fn number(text: &str) -> Result<(f64, &str), String> {
    let mut end = text
        .find(|c: char| !c.is_ascii_digit() && !"+-._".contains(c))
        .unwrap_or(text.len());
    if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
        let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if rest.len() < digits.len() {
            end = text.len() - rest.len();
        }
    }
    let (digits, rest) = text.split_at(end);
    if rest.starts_with(',') {
        return Err(format!(
            "the comma in `{text}` is ambiguous; write 1.5 or 1500"
        ));
    }
    match digits.replace('_', "").parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((value, rest.trim_start())),
        _ => Err(format!("`{text}` does not start with a number")),
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, mut rest) = number(text.trim())?;
        let (mut amount, mut sum, mut parts) = (first, 0.0, 0);
        loop {
            let (word, more) = rest.split_at(
                rest.find(|c: char| c.is_ascii_digit())
                    .unwrap_or(rest.len()),
            );
            let written: WrittenUnit = word.trim().parse()?;
            // Only times come in several parts, as in "1m30s".
            let in_parts = !more.is_empty() || parts > 0;
            parts += 1;
            if in_parts && (written.base != Unit::seconds() || first < 0.0) {
                return Err(format!("`{text}` is not a number followed by a unit"));
            }
            sum += written.to_base(amount);
            if !sum.is_finite() {
                return Err(format!("`{text}` is too large"));
            }
            if more.is_empty() {
                return Ok(Self {
                    value: sum,
                    unit: written.base,
                });
            }
            (amount, rest) = number(more)?;
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(from)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(serde::de::Error::custom)
    }
}

named_schema!(Quantity, "Quantity", {
    "type": ["string", "number"],
    "description": "A number with its unit.",
    "examples": ["5%", "300 MB", "3/s", 40]
});

/// A length of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    /// Keeps sums of spans and deadlines far from overflow.
    const LONGEST_DAYS: f64 = 366.0;

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Quantity { value, unit } = text.parse()?;
        if unit.is_plain() && value != 0.0 {
            Err(format!("`{text}` needs a unit, as in \"{value}s\""))
        } else if unit != Unit::seconds() && !unit.is_plain() {
            Err(format!(
                "`{text}` is not a duration; the units are ms, s, min and h"
            ))
        } else if !(0.0..=Self::LONGEST_DAYS * 86_400.0).contains(&value) {
            Err(format!("`{text}` is not between zero and a year"))
        } else {
            Ok(Self(Duration::from_secs_f64(value.abs())))
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_millis() {
            millis if millis % 1000 == 0 && self.0.subsec_nanos() == 0 => {
                write!(f, "{} s", millis / 1000)
            }
            millis @ 1..1000 => write!(f, "{millis} ms"),
            _ => f.write_str(&format_value(self.0.as_secs_f64(), &Unit::seconds())),
        }
    }
}

manifest_string!(Span, "Duration", {
    "type": "string",
    "description": "A duration with its unit.",
    "examples": ["500ms", "120s", "2 min", "1m30s"]
});

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = text.parse::<Quantity>()?.value_in(&Unit::bytes());
        match bytes {
            Ok(bytes) if bytes >= 0.0 => Ok(Self(bytes as u64)),
            _ => Err(format!(
                "`{text}` is not a size; write one like 300MB or 1.5GiB"
            )),
        }
    }
}

manifest_string!(ByteSize, "Size", {
    "type": "string",
    "description": "A size with its unit.",
    "examples": ["300 MB", "1.5 GiB"]
});

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (f64, String) {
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
            assert_eq!(read(text), (90.0, "s".into()), "{text}");
        }
        assert_eq!(read("300ms"), read("0.3s"));
        assert_eq!(read("1.5 GiB"), (1_610_612_736.0, "bytes".into()));
        assert_eq!(read("300MB"), read("300\u{a0}mb"));
        assert_eq!(read("10 kB/s"), (10_000.0, "bytes/s".into()));
        assert_eq!(read("120/min"), (2.0, "/s".into()));
        assert_eq!(read("5 %"), (5.0, "%".into()));
        assert_eq!(read("40 tokens/s"), (40.0, "tokens/s".into()));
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
            let error = text.parse::<Span>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
        assert!("300 Mb".parse::<ByteSize>().is_err());
    }

    #[test]
    fn a_bare_threshold_is_refused_where_the_scale_is_unclear() {
        let bare: Quantity = "300".parse().unwrap();
        assert!(bare.value_in(&Unit::bytes()).is_err());
        assert!(bare.value_in(&Unit::seconds()).is_err());
        assert_eq!(bare.value_in(&Unit::count().per_second()), Ok(300.0));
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
