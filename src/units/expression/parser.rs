//! From an expression's text to postfix order.

use std::sync::LazyLock;

use regex::Regex;

use super::{Item, Operator};
use crate::units::Quantity;

const DEEPEST: usize = 32;

/// A number with its unit, or a name. Names may hold `-`, so a minus between names needs its spaces.
static OPERAND: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let number = r"[0-9.][0-9._]*(?:[eE][-+]?[0-9]+)?(?:\s*(?:%|\pL+(?:/\pL+\b)?))?";
    Regex::new(&format!(r"^(?:({number})|\pL\w*(?:[-.]\w+)*)")).ok()
});

struct Parser<'a> {
    source: &'a str,
    at: usize,
    items: Vec<Item>,
}

pub(super) fn postfix(source: &str) -> Result<Vec<Item>, String> {
    let mut parser = Parser {
        source,
        at: 0,
        items: Vec::new(),
    };
    parser.sum(0)?;
    match parser.rest() {
        "" => Ok(parser.items),
        _ => Err(parser.unexpected("an operator")),
    }
}

impl<'a> Parser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.source[self.at..].trim_start();
        self.at = self.source.len() - rest.len();
        rest
    }

    fn eat(&mut self, sign: char) -> bool {
        let there = self.rest().starts_with(sign);
        self.at += usize::from(there);
        there
    }

    fn unexpected(&mut self, wanted: &str) -> String {
        match self.rest().split_whitespace().next() {
            Some(word) => format!("unexpected `{word}` where {wanted} should be"),
            None => format!("the expression ends where {wanted} should be"),
        }
    }

    /// Operands with any of `operators` between them, from left to right.
    fn chain(
        &mut self,
        operators: &[(char, Operator)],
        operand: impl Fn(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        operand(self)?;
        while let Some((_, operator)) = operators.iter().find(|(sign, _)| self.eat(*sign)) {
            operand(self)?;
            self.items.push(Item::Apply(*operator));
        }
        Ok(())
    }

    fn sum(&mut self, depth: usize) -> Result<(), String> {
        self.chain(
            &[('+', Operator::Add), ('-', Operator::Subtract)],
            |parser| {
                parser.chain(
                    &[('*', Operator::Multiply), ('/', Operator::Divide)],
                    |parser| parser.operand(depth),
                )
            },
        )
    }

    fn close(&mut self) -> Result<(), String> {
        if self.eat(')') {
            Ok(())
        } else {
            Err(self.unexpected("`)`"))
        }
    }

    fn operand(&mut self, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err(format!("the expression is nested more than {DEEPEST} deep"));
        }
        if self.eat('(') {
            return self.sum(depth + 1).and_then(|()| self.close());
        }
        if self.eat('-') {
            self.operand(depth + 1)?;
            let minus_one = Quantity {
                value: -1.0,
                unit: Default::default(),
            };
            self.items
                .extend([Item::Number(minus_one), Item::Apply(Operator::Multiply)]);
            return Ok(());
        }
        let found = OPERAND
            .as_ref()
            .and_then(|operand| operand.captures(self.rest()));
        let found = found.ok_or_else(|| self.unexpected("a number or a name"))?;
        let place = self.at..self.at + found[0].len();
        self.at = place.end;
        if found.get(1).is_some() {
            self.items.push(Item::Number(found[0].parse()?));
        } else if self.eat('(') {
            let operator = match &found[0] {
                "min" => Operator::Min,
                "max" => Operator::Max,
                other => return Err(format!("there is no function `{other}`, only min and max")),
            };
            self.chain(&[(',', operator)], |parser| parser.sum(depth + 1))?;
            self.close()?;
        } else {
            self.items.push(Item::Name(place));
        }
        Ok(())
    }
}
