//! Dimensional analysis: a unit as a product of powers of base units.

use std::collections::BTreeMap;
use std::fmt;

use crate::units::unit::Unit;
use crate::units::written_unit::WrittenUnit;

/// The exponent of each base unit, so `bytes/s` is `{bytes: 1, s: -1}`. No exponent is zero, and a
/// plain number has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dimension(BTreeMap<String, i32>);

impl Dimension {
    pub fn of(unit: &Unit) -> Self {
        let (numerator, denominator) = unit.parts();
        Self::of_symbol(numerator).divided_by(&Self::of_symbol(denominator.unwrap_or_default()))
    }

    fn of_symbol(symbol: &str) -> Self {
        match symbol {
            "" | "count" => Self::default(),
            // A watt is a joule per second.
            "W" => Self([("J".into(), 1), ("s".into(), -1)].into()),
            base => Self([(base.into(), 1)].into()),
        }
    }

    pub fn times(self, other: &Self) -> Self {
        self.times_power_of(other, 1)
    }

    pub fn divided_by(self, other: &Self) -> Self {
        self.times_power_of(other, -1)
    }

    fn times_power_of(mut self, other: &Self, power: i32) -> Self {
        for (base, exponent) in &other.0 {
            *self.0.entry(base.clone()).or_default() += exponent * power;
        }
        self.0.retain(|_, exponent| *exponent != 0);
        self
    }

    pub fn is_plain(&self) -> bool {
        self.0.is_empty()
    }

    pub fn exponent_of(&self, base: &str) -> i32 {
        self.0.get(base).copied().unwrap_or(0)
    }

    /// Returns the unit with this dimension. There is none if the numerator or the denominator is a
    /// product, as in `s·s`.
    pub fn to_unit(&self) -> Option<Unit> {
        if self.numerator().len() > 1 || self.denominator().len() > 1 {
            return None;
        }
        Some(self.to_string().parse::<WrittenUnit>().ok()?.base)
    }

    /// A phrase for error messages: "a plain number", or for example "in bytes/s".
    pub fn describe(&self) -> String {
        if self.is_plain() {
            "a plain number".into()
        } else {
            format!("in {self}")
        }
    }

    fn numerator(&self) -> Vec<&str> {
        self.factors_with_sign(1)
    }

    fn denominator(&self) -> Vec<&str> {
        self.factors_with_sign(-1)
    }

    /// The base units whose exponent has this sign, each repeated as often as its exponent says.
    fn factors_with_sign(&self, sign: i32) -> Vec<&str> {
        let mut factors = Vec::new();
        for (base, exponent) in &self.0 {
            let count = (exponent * sign).max(0) as usize;
            factors.extend(std::iter::repeat_n(base.as_str(), count));
        }
        factors
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.numerator().join("·"))?;
        let denominator = self.denominator().join("·");
        if !denominator.is_empty() {
            write!(f, "/{denominator}")?;
        }
        Ok(())
    }
}
