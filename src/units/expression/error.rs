//! Why an expression could not be parsed or evaluated.

use super::dimension::Dimension;
use crate::units::quantity::ParseQuantityError;
use crate::units::unit::Unit;

#[derive(Debug, thiserror::Error)]
pub enum ParseExpressionError {
    #[error("unexpected `{token}`; expected {expected}")]
    UnexpectedToken {
        token: String,
        expected: ExpectedToken,
    },
    #[error("unexpected end of the expression; expected {0}")]
    UnexpectedEnd(ExpectedToken),
    #[error("the expression is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("unknown function `{0}`; the functions are min and max")]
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
        "incompatible units: one side is {} and the other {}",
        .left.describe(),
        .right.describe()
    )]
    DimensionMismatch { left: Dimension, right: Dimension },
    /// The result would be an upper bound, which a reading cannot hold.
    #[error("the expression subtracts or divides by a value that is only a lower bound")]
    InvertsLowerBound,
    /// No unit is declared, and the dimension is not that of a unit, as with `s·s`.
    #[error("the result is {}; give a `unit`", .0.describe())]
    UnitRequired(Dimension),
    #[error("the result is {}, not in {declared}", .actual.describe())]
    WrongUnit { actual: Dimension, declared: Unit },
    #[error("energy and power can only be derived from a metric that measures them")]
    EnergyNotMeasured,
    /// The expression has this conversion factor, although the declared unit converts already.
    #[error("`unit` already converts the result, so remove the factor {0}")]
    RedundantConversion(f64),
    /// The parser never produces instructions that cause this.
    #[error("an operand is missing")]
    MissingOperand,
    /// The parser never produces instructions that cause this.
    #[error("the expression is empty")]
    Empty,
}
