//! Why an expression could not be parsed or evaluated.

use super::dimension::Dimension;
use crate::units::quantity::ParseQuantityError;
use crate::units::unit::Unit;

#[derive(Debug, thiserror::Error)]
pub enum ParseExpressionError {
    #[error("unexpected `{token}` where {expected} should be")]
    UnexpectedToken {
        token: String,
        expected: ExpectedToken,
    },
    #[error("the expression ends where {0} should be")]
    UnexpectedEnd(ExpectedToken),
    #[error("the expression is nested more than {0} deep")]
    TooDeep(usize),
    #[error("there is no function `{0}`, only min and max")]
    UnknownFunction(String),
    #[error(transparent)]
    InvalidNumber(#[from] ParseQuantityError),
}

/// What the parser was looking for when it failed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum ExpectedToken {
    #[error("an operator")]
    Operator,
    #[error("a number or a name")]
    Operand,
    #[error("`)`")]
    ClosingParenthesis,
}

#[derive(Debug, thiserror::Error)]
pub enum EvaluationError {
    #[error(
        "one side is {} and the other {}, so they do not go together",
        .left.describe(),
        .right.describe()
    )]
    DimensionMismatch { left: Dimension, right: Dimension },
    /// The result would be an upper bound, which a reading cannot hold.
    #[error("it takes away or divides by a value of which only a lower bound is known")]
    InvertsLowerBound,
    /// No unit is declared, and the dimension is not that of a unit, as with `s·s`.
    #[error("this works out {}; give a `unit`", .0.describe())]
    UnitRequired(Dimension),
    #[error("this works out {}, not in {declared}", .actual.describe())]
    WrongUnit { actual: Dimension, declared: Unit },
    #[error("energy and power can only be derived from a metric that measures them")]
    EnergyNotMeasured,
    /// The expression has this conversion factor, although the declared unit converts already.
    #[error("`unit` does the converting, so leave out the {0}")]
    RedundantConversion(f64),
    /// The parser never produces instructions that cause this.
    #[error("an operand is missing")]
    MissingOperand,
    /// The parser never produces instructions that cause this.
    #[error("the expression is empty")]
    Empty,
}
