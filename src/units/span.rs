//! A duration as a manifest writes it, such as `500ms` or `1m30s`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::display::format_value;
use super::quantity::{ParseQuantityError, Quantity};
use super::schema_macros::manifest_string;
use super::unit::Unit;

/// A limit of one year keeps sums of spans and deadlines far from overflow.
const MAX_SECONDS: f64 = 366.0 * 86_400.0;

/// A length of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

#[derive(Debug, thiserror::Error)]
pub enum ParseSpanError {
    #[error(transparent)]
    InvalidQuantity(#[from] ParseQuantityError),
    #[error("`{text}` needs a unit, as in \"{value}s\"")]
    MissingUnit { text: String, value: f64 },
    #[error("`{0}` is not a duration; the units are ms, s, min and h")]
    WrongUnit(String),
    #[error("`{0}` is not between zero and a year")]
    OutOfRange(String),
}

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Span {
    type Err = ParseSpanError;

    /// Parses a duration. Only zero may be written without a unit.
    fn from_str(text: &str) -> Result<Self, ParseSpanError> {
        let Quantity { value, unit } = Quantity::from_str(text)?;
        if unit.is_plain() && value != 0.0 {
            let text = text.into();
            return Err(ParseSpanError::MissingUnit { text, value });
        }
        if !unit.is_plain() && unit != Unit::seconds() {
            return Err(ParseSpanError::WrongUnit(text.into()));
        }
        if !(0.0..=MAX_SECONDS).contains(&value) {
            return Err(ParseSpanError::OutOfRange(text.into()));
        }
        // The range includes negative zero.
        Ok(Self(Duration::from_secs_f64(value.abs())))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let milliseconds = self.0.as_millis();
        if self.0.subsec_nanos() == 0 {
            write!(f, "{} s", self.0.as_secs())
        } else if (1..1000).contains(&milliseconds) {
            write!(f, "{milliseconds} ms")
        } else {
            f.write_str(&format_value(self.0.as_secs_f64(), &Unit::seconds()))
        }
    }
}

manifest_string!(Span, "Duration", {
    "type": "string",
    "description": "A duration with its unit.",
    "examples": ["500ms", "120s", "2 min", "1m30s"]
});
