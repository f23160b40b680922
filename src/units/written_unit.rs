//! Parses a unit as a user writes it, such as `ms` or `MiB/s`, and converts values to its base
//! unit.

use std::str::FromStr;

use super::schema_macros::manifest_string;
use super::unit::Unit;

/// `Mb` may mean megabits and `M` mega-anything, so these are not taken for sizes or times.
const AMBIGUOUS_SYMBOLS: [&str; 6] = ["Kb", "Mb", "Gb", "Tb", "b", "M"];

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a unit; units look like ms, MB, %, /s or tokens/s")]
pub struct ParseUnitError(String);

/// A base unit, and the factor that converts to it from the unit that was written.
#[derive(Clone, Debug, PartialEq)]
pub struct WrittenUnit {
    pub base: Unit,
    // The factor is kept as a fraction, so that 300 ms is 300 / 1000. That is exactly the number
    // that "0.3 s" parses to, which a multiplication by 0.001 does not guarantee.
    multiplier: f64,
    divisor: f64,
}

impl WrittenUnit {
    /// Converts a value in this unit to the base unit.
    pub fn to_base(&self, value: f64) -> f64 {
        value * self.multiplier / self.divisor
    }

    /// Looks up a unit that is not a ratio. An unknown symbol is its own base unit.
    fn from_symbol(symbol: &str) -> Self {
        if AMBIGUOUS_SYMBOLS.contains(&symbol) {
            return Unit(symbol.into()).into();
        }
        let fraction_of_second = |divisor| Self {
            divisor,
            ..Unit::seconds().into()
        };
        let multiple_of = |base: Unit, multiplier| Self {
            multiplier,
            ..base.into()
        };
        match symbol.to_lowercase().as_str() {
            "ns" => fraction_of_second(1e9),
            "us" | "µs" | "μs" => fraction_of_second(1e6),
            "ms" | "msec" | "millisecond" | "milliseconds" => fraction_of_second(1e3),
            "s" | "sec" | "secs" | "second" | "seconds" => Unit::seconds().into(),
            "m" | "min" | "mins" | "minute" | "minutes" => multiple_of(Unit::seconds(), 60.0),
            "h" | "hr" | "hour" | "hours" => multiple_of(Unit::seconds(), 3600.0),
            "b" | "byte" | "bytes" => Unit::bytes().into(),
            "kb" => multiple_of(Unit::bytes(), 1e3),
            "mb" => multiple_of(Unit::bytes(), 1e6),
            "gb" => multiple_of(Unit::bytes(), 1e9),
            "tb" => multiple_of(Unit::bytes(), 1e12),
            "kib" => multiple_of(Unit::bytes(), 1024.0),
            "mib" => multiple_of(Unit::bytes(), 1024_f64.powi(2)),
            "gib" => multiple_of(Unit::bytes(), 1024_f64.powi(3)),
            "tib" => multiple_of(Unit::bytes(), 1024_f64.powi(4)),
            "tok" | "token" | "tokens" => Unit::tokens().into(),
            _ => Unit(symbol.into()).into(),
        }
    }

    /// One unit divided by another. `count/s` is the same as `/s`.
    fn ratio(numerator: &Self, denominator: &Self) -> Self {
        let numerator_symbol = if numerator.base.is_plain() {
            ""
        } else {
            &numerator.base.0
        };
        Self {
            base: Unit(format!("{numerator_symbol}/{}", denominator.base)),
            multiplier: numerator.multiplier * denominator.divisor,
            divisor: numerator.divisor * denominator.multiplier,
        }
    }
}

fn is_unit_character(character: char) -> bool {
    character.is_alphanumeric() || character.is_whitespace() || "%/_-°".contains(character)
}

impl From<Unit> for WrittenUnit {
    fn from(base: Unit) -> Self {
        Self {
            base,
            multiplier: 1.0,
            divisor: 1.0,
        }
    }
}

impl FromStr for WrittenUnit {
    type Err = ParseUnitError;

    /// Parses a single unit, or two with a `/` between them.
    fn from_str(text: &str) -> Result<Self, ParseUnitError> {
        let is_well_formed = text.chars().all(is_unit_character)
            && text.matches('/').count() <= 1
            && !text.starts_with(char::is_numeric);
        if !is_well_formed {
            return Err(ParseUnitError(text.into()));
        }
        Ok(match text.split_once('/') {
            Some((numerator, denominator)) => Self::ratio(
                &Self::from_symbol(numerator.trim()),
                &Self::from_symbol(denominator.trim()),
            ),
            None => Self::from_symbol(text.trim()),
        })
    }
}

manifest_string!(WrittenUnit, "Unit", {
    "type": "string",
    "description": "A unit of measurement. Times are converted to seconds and sizes to bytes. \
        Any other unit is kept as written.",
    "examples": ["ms", "MiB", "%", "tokens/s"]
});
