//! The compiled form of an expression: instructions for a stack machine.

use std::ops::Range;

use crate::units::quantity::Quantity;

/// A binary operation. `min(a, b, c)` is compiled as two of them, and `-a` as a multiplication.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArithmeticOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    PushNumber(Quantity),
    /// Pushes the value of the name that is at this byte range of the source.
    PushName(Range<usize>),
    /// Pops the right operand and then the left, and pushes the result.
    Apply(ArithmeticOperator),
}
