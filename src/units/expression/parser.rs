//! A recursive-descent parser that compiles an expression to instructions in postfix order.
//!
//! ```text
//! sum     = product { ("+" | "-") product }
//! product = operand { ("*" | "/") operand }
//! operand = "(" sum ")" | "-" operand | number | name | ("min" | "max") "(" sum { "," sum } ")"
//! ```

use std::sync::LazyLock;

use regex::Regex;

use super::error::{ExpectedToken, ParseExpressionError};
use super::instruction::{ArithmeticOperator, Instruction};
use crate::units::quantity::Quantity;
use crate::units::unit::Unit;

/// A limit on nesting keeps the recursion from overflowing the stack.
const MAX_DEPTH: usize = 32;

/// Matches a number and its optional unit, as in `1.5e3`, `5%` or `10 MB/s`.
static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^[0-9.][0-9._]*(?:[eE][-+]?[0-9]+)?(?:\s*(?:%|\pL+(?:/\pL+\b)?))?").ok()
});

/// Matches a name such as `probe-1.cpu`. A name may contain `-`, so a subtraction of two names
/// needs spaces.
static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^\pL\w*(?:[-.]\w+)*").ok());

pub fn compile(source: &str) -> Result<Vec<Instruction>, ParseExpressionError> {
    let mut parser = ExpressionParser {
        source,
        position: 0,
        instructions: Vec::new(),
    };
    parser.parse_sum(0)?;
    parser.skip_whitespace();
    if !parser.remaining().is_empty() {
        return Err(parser.unexpected_token(ExpectedToken::Operator));
    }
    Ok(parser.instructions)
}

struct ExpressionParser<'a> {
    source: &'a str,
    /// The byte offset of the first character that has not been consumed.
    position: usize,
    instructions: Vec<Instruction>,
}

impl<'a> ExpressionParser<'a> {
    fn parse_sum(&mut self, depth: usize) -> Result<(), ParseExpressionError> {
        self.parse_product(depth)?;
        loop {
            let operator = if self.consume('+') {
                ArithmeticOperator::Add
            } else if self.consume('-') {
                ArithmeticOperator::Subtract
            } else {
                return Ok(());
            };
            self.parse_product(depth)?;
            self.instructions.push(Instruction::Apply(operator));
        }
    }

    fn parse_product(&mut self, depth: usize) -> Result<(), ParseExpressionError> {
        self.parse_operand(depth)?;
        loop {
            let operator = if self.consume('*') {
                ArithmeticOperator::Multiply
            } else if self.consume('/') {
                ArithmeticOperator::Divide
            } else {
                return Ok(());
            };
            self.parse_operand(depth)?;
            self.instructions.push(Instruction::Apply(operator));
        }
    }

    fn parse_operand(&mut self, depth: usize) -> Result<(), ParseExpressionError> {
        if depth > MAX_DEPTH {
            return Err(ParseExpressionError::TooDeep(MAX_DEPTH));
        }
        if self.consume('(') {
            self.parse_sum(depth + 1)?;
            return self.expect_closing_parenthesis();
        }
        if self.consume('-') {
            self.parse_operand(depth + 1)?;
            self.emit_negation();
            return Ok(());
        }
        if let Some(number) = self.consume_match(&NUMBER) {
            let quantity: Quantity = number.parse()?;
            self.instructions.push(Instruction::PushNumber(quantity));
            return Ok(());
        }
        let Some(name) = self.consume_match(&NAME) else {
            return Err(self.unexpected_token(ExpectedToken::Operand));
        };
        let name_range = self.position - name.len()..self.position;
        if self.consume('(') {
            return self.parse_call(name, depth);
        }
        self.instructions.push(Instruction::PushName(name_range));
        Ok(())
    }

    /// Parses the rest of a function call, after its opening parenthesis.
    fn parse_call(&mut self, function: &str, depth: usize) -> Result<(), ParseExpressionError> {
        let operator = match function {
            "min" => ArithmeticOperator::Min,
            "max" => ArithmeticOperator::Max,
            _ => return Err(ParseExpressionError::UnknownFunction(function.into())),
        };
        self.parse_sum(depth + 1)?;
        while self.consume(',') {
            self.parse_sum(depth + 1)?;
            self.instructions.push(Instruction::Apply(operator));
        }
        self.expect_closing_parenthesis()
    }

    /// Emits a multiplication of the last operand by -1.
    fn emit_negation(&mut self) {
        self.instructions.push(Instruction::PushNumber(Quantity {
            value: -1.0,
            unit: Unit::default(),
        }));
        self.instructions
            .push(Instruction::Apply(ArithmeticOperator::Multiply));
    }

    fn expect_closing_parenthesis(&mut self) -> Result<(), ParseExpressionError> {
        if self.consume(')') {
            Ok(())
        } else {
            Err(self.unexpected_token(ExpectedToken::ClosingParenthesis))
        }
    }

    fn remaining(&self) -> &'a str {
        &self.source[self.position..]
    }

    fn skip_whitespace(&mut self) {
        self.position = self.source.len() - self.remaining().trim_start().len();
    }

    /// Consumes `symbol` if it comes next, and returns whether it did.
    fn consume(&mut self, symbol: char) -> bool {
        self.skip_whitespace();
        let is_next = self.remaining().starts_with(symbol);
        if is_next {
            self.position += symbol.len_utf8();
        }
        is_next
    }

    /// Consumes and returns the next token if `pattern` matches it.
    fn consume_match(&mut self, pattern: &Option<Regex>) -> Option<&'a str> {
        self.skip_whitespace();
        let token = pattern.as_ref()?.find(self.remaining())?.as_str();
        self.position += token.len();
        Some(token)
    }

    /// Returns the error for finding the next word where `expected` should be.
    fn unexpected_token(&self, expected: ExpectedToken) -> ParseExpressionError {
        match self.remaining().split_whitespace().next() {
            Some(word) => ParseExpressionError::UnexpectedToken {
                token: word.into(),
                expected,
            },
            None => ParseExpressionError::UnexpectedEnd(expected),
        }
    }
}
