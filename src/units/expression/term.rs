//! A value inside an expression, and the rules for combining two of them.

use super::dimension::Dimension;
use super::error::EvaluationError;
use super::instruction::ArithmeticOperator::{self, Add, Divide, Max, Min, Multiply, Subtract};
use crate::units::quantity::Quantity;
use crate::units::unit::Unit;
use crate::units::written_unit::WrittenUnit;

/// A declared unit must agree with the result in these. Any other base unit, such as `tokens`, is
/// only a label, which the declared unit may replace.
const PHYSICAL_BASE_UNITS: [&str; 3] = ["s", "bytes", "J"];

/// An operand or an intermediate result, in base units.
#[derive(Clone, Debug)]
pub struct Term {
    value: f64,
    dimension: Dimension,
    /// It is a constant that was written as a percentage, and is held as a fraction. It is 0.25 in
    /// `1 + 25%`, but 25 percentage points in `cpu + 25%`, where `cpu` is a metric in percent.
    is_percent_literal: bool,
    pub(super) is_lower_bound: bool,
}

impl Term {
    /// The value of a metric.
    pub fn measured(quantity: &Quantity, is_lower_bound: bool) -> Self {
        Self {
            value: quantity.value,
            dimension: Dimension::of(&quantity.unit),
            is_percent_literal: false,
            is_lower_bound,
        }
    }

    /// A number that the user wrote, in the expression or in a variable.
    pub fn constant(quantity: &Quantity) -> Self {
        if quantity.unit != Unit::percent() {
            return Self::measured(quantity, false);
        }
        Self {
            value: quantity.value / 100.0,
            dimension: Dimension::default(),
            is_percent_literal: true,
            is_lower_bound: false,
        }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.dimension.is_plain()
    }

    /// Returns `self operator right`. It is a lower bound if either operand is.
    pub(super) fn apply(
        self,
        operator: ArithmeticOperator,
        mut right: Self,
    ) -> Result<Self, EvaluationError> {
        let mut left = self;
        if !matches!(operator, Multiply | Divide) {
            left.coerce_to_dimension_of(&right);
            right.coerce_to_dimension_of(&left);
            if left.dimension != right.dimension {
                return Err(EvaluationError::DimensionMismatch {
                    left: left.dimension,
                    right: right.dimension,
                });
            }
        }
        if inverts_lower_bound(&left, operator, &right) {
            return Err(EvaluationError::InvertsLowerBound);
        }
        let dimension = match operator {
            Multiply => left.dimension.times(&right.dimension),
            Divide => left.dimension.divided_by(&right.dimension),
            Add | Subtract | Min | Max => left.dimension,
        };
        Ok(Self {
            value: calculate(left.value, operator, right.value),
            dimension,
            is_percent_literal: false,
            is_lower_bound: left.is_lower_bound || right.is_lower_bound,
        })
    }

    /// Takes the dimension of the other operand in the two cases where that is not ambiguous: a
    /// percent literal beside a metric in percent, and a plain zero, as in `max(time - 5 s, 0)`.
    fn coerce_to_dimension_of(&mut self, other: &Self) {
        if self.is_percent_literal && other.dimension == Dimension::of(&Unit::percent()) {
            self.value *= 100.0;
            self.dimension = other.dimension.clone();
        } else if self.is_plain() && self.value == 0.0 {
            self.dimension = other.dimension.clone();
        }
    }

    /// Returns the value in the unit that its dimension gives.
    pub(super) fn in_inferred_unit(&self) -> Result<Quantity, EvaluationError> {
        let Some(unit) = self.dimension.to_unit() else {
            return Err(EvaluationError::UnitRequired(self.dimension.clone()));
        };
        Ok(Quantity {
            value: self.value,
            unit,
        })
    }

    /// Returns the value in the base of the unit that the user declared for the result.
    pub(super) fn in_declared_unit(&self, unit: &WrittenUnit) -> Result<Quantity, EvaluationError> {
        let actual = &self.dimension;
        let declared = Dimension::of(&unit.base);
        let dimensions_agree = PHYSICAL_BASE_UNITS
            .iter()
            .all(|base| actual.exponent_of(base) == declared.exponent_of(base));
        let value = if dimensions_agree {
            // A ratio of 0.2 that is declared in percent is 20, and the reverse divides by 100.
            self.value * 100_f64.powi(declared.exponent_of("%") - actual.exponent_of("%"))
        } else if !self.is_plain() {
            return Err(EvaluationError::WrongUnit {
                actual: actual.clone(),
                declared: unit.base.clone(),
            });
        } else if declared.exponent_of("J") != 0 {
            return Err(EvaluationError::EnergyNotMeasured);
        } else {
            // A plain number is taken to be in the declared unit.
            unit.to_base(self.value)
        };
        Ok(Quantity {
            value,
            unit: unit.base.clone(),
        })
    }
}

/// Whether the operation would turn a lower bound into an upper bound. That happens when it is
/// subtracted or divided by, and in a product or quotient that has a negative operand.
fn inverts_lower_bound(left: &Term, operator: ArithmeticOperator, right: &Term) -> bool {
    let has_lower_bound = left.is_lower_bound || right.is_lower_bound;
    let has_negative_operand = left.value < 0.0 || right.value < 0.0;
    let may_flip_sign = has_lower_bound && has_negative_operand;
    match operator {
        Add | Min | Max => false,
        Subtract => right.is_lower_bound,
        Multiply => may_flip_sign,
        Divide => right.is_lower_bound || may_flip_sign,
    }
}

fn calculate(left: f64, operator: ArithmeticOperator, right: f64) -> f64 {
    match operator {
        Add => left + right,
        Subtract => left - right,
        Multiply => left * right,
        Divide => left / right,
        // `f64::min` and `f64::max` ignore a NaN, which would hide an earlier division by zero.
        Min | Max if left.is_nan() || right.is_nan() => f64::NAN,
        Min => left.min(right),
        Max => left.max(right),
    }
}
