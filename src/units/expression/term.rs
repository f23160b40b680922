//! A value inside an expression, with its dimension.

use std::collections::BTreeMap;

use super::Operator;
use crate::units::{Quantity, Unit, WrittenUnit};

/// The bases that a declared unit cannot rename. Any other word, such as `tokens`, is only a label.
const PHYSICAL: [&str; 3] = ["s", "bytes", "J"];

/// The power of each base, of which none is zero.
#[derive(Clone, Debug, Default, PartialEq)]
struct Dimension(BTreeMap<String, i32>);

impl Dimension {
    fn of(unit: &Unit) -> Self {
        let base = |word: &str| match word {
            "" | "count" => Self::default(),
            "W" => Self([("J".into(), 1), ("s".into(), -1)].into()),
            word => Self([(word.into(), 1)].into()),
        };
        let (top, per) = unit.parts();
        base(top).times(&base(per.unwrap_or_default()), -1)
    }

    fn times(mut self, other: &Self, power: i32) -> Self {
        other
            .0
            .iter()
            .for_each(|(base, own)| *self.0.entry(base.clone()).or_default() += own * power);
        self.0.retain(|_, power| *power != 0);
        self
    }

    fn power(&self, base: &str) -> i32 {
        self.0.get(base).copied().unwrap_or(0)
    }

    fn words(&self, sign: i32) -> Vec<&str> {
        let times = |power: &i32| (power * sign).max(0) as usize;
        self.0
            .iter()
            .flat_map(|(base, power)| std::iter::repeat_n(base.as_str(), times(power)))
            .collect()
    }

    fn written(&self) -> String {
        let per = self.words(-1).join("·");
        format!(
            "{}{}{per}",
            self.words(1).join("·"),
            if per.is_empty() { "" } else { "/" }
        )
    }

    fn describe(&self) -> String {
        if self.0.is_empty() {
            "a plain number".into()
        } else {
            format!("in {}", self.written())
        }
    }
}

#[derive(Clone, Debug)]
pub struct Term {
    value: f64,
    dimension: Dimension,
    /// A written percentage: a fraction, unless it is added to a metric that is itself in percent.
    share: bool,
    pub(super) at_least: bool,
}

impl Term {
    pub fn measured(quantity: &Quantity, at_least: bool) -> Self {
        Self {
            value: quantity.value,
            dimension: Dimension::of(&quantity.unit),
            share: false,
            at_least,
        }
    }

    pub fn constant(quantity: &Quantity) -> Self {
        if quantity.unit == Unit::percent() {
            Self {
                value: quantity.value / 100.0,
                dimension: Dimension::default(),
                share: true,
                at_least: false,
            }
        } else {
            Self::measured(quantity, false)
        }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.dimension.0.is_empty()
    }

    /// Takes on the dimension of `other`, where that leaves no doubt.
    fn beside(mut self, other: &Self) -> Self {
        if self.share && other.dimension == Dimension::of(&Unit::percent())
            || self.is_plain() && self.value == 0.0
        {
            (self.value, self.dimension) = (self.value * 100.0, other.dimension.clone());
        }
        self
    }

    pub(super) fn apply(self, operator: Operator, right: Self) -> Result<Self, String> {
        use Operator::{Add, Divide, Max, Min, Multiply, Subtract};
        let scales = matches!(operator, Multiply | Divide);
        let left = if scales { self } else { self.beside(&right) };
        let right = if scales { right } else { right.beside(&left) };
        if !scales && left.dimension != right.dimension {
            let (one, other) = (left.dimension.describe(), right.dimension.describe());
            return Err(format!(
                "one side is {one} and the other {other}, so they do not go together"
            ));
        }
        let (a, b, at_least) = (left.value, right.value, left.at_least || right.at_least);
        if right.at_least && matches!(operator, Subtract | Divide)
            || at_least && scales && a.min(b) < 0.0
        {
            return Err(
                "it takes away or divides by a value of which only a lower bound is known".into(),
            );
        }
        let (value, dimension) = match operator {
            Add => (a + b, left.dimension),
            Subtract => (a - b, left.dimension),
            Multiply => (a * b, left.dimension.times(&right.dimension, 1)),
            Divide => (a / b, left.dimension.times(&right.dimension, -1)),
            // These would hide a division by zero.
            Min | Max if a.is_nan() || b.is_nan() => (f64::NAN, left.dimension),
            Min => (a.min(b), left.dimension),
            Max => (a.max(b), left.dimension),
        };
        Ok(Self {
            value,
            dimension,
            share: false,
            at_least,
        })
    }

    pub(super) fn quantity(&self, unit: Option<&WrittenUnit>) -> Result<Quantity, String> {
        let own = &self.dimension;
        let Some(unit) = unit else {
            let simple = own.words(1).len() <= 1 && own.words(-1).len() <= 1;
            let unit = own.written().parse::<WrittenUnit>().ok().filter(|_| simple);
            let unit =
                unit.ok_or_else(|| format!("this works out {}; give a `unit`", own.describe()))?;
            return Ok(Quantity {
                value: self.value,
                unit: unit.base,
            });
        };
        let wanted = Dimension::of(&unit.base);
        let value = if PHYSICAL
            .iter()
            .all(|base| own.power(base) == wanted.power(base))
        {
            self.value * 100_f64.powi(wanted.power("%") - own.power("%"))
        } else if !self.is_plain() {
            return Err(format!(
                "this works out {}, not in {}",
                own.describe(),
                unit.base
            ));
        } else if wanted.power("J") != 0 {
            return Err(
                "energy and power can only be derived from a metric that measures them".into(),
            );
        } else {
            unit.to_base(self.value)
        };
        Ok(Quantity {
            value,
            unit: unit.base.clone(),
        })
    }
}
