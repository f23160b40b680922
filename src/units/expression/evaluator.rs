//! A parsed expression: the names that it uses, and its evaluation.

use std::ops::Range;
use std::str::FromStr;

use super::error::{EvaluationError, ParseExpressionError};
use super::instruction::Instruction;
use super::parser;
use super::term::Term;
use crate::units::quantity::Quantity;
use crate::units::schema_macros::manifest_string;
use crate::units::unit::Unit;
use crate::units::written_unit::WrittenUnit;

/// The numbers that convert between the multiples of a time or a size.
const PREFIX_CONVERSION_FACTORS: &[f64] = &[
    60.0,
    3600.0,
    1e3,
    1e6,
    1e9,
    1024.0,
    1_048_576.0,
    1_073_741_824.0,
];

/// Arithmetic on metrics, variables and numbers with units.
#[derive(Clone, Debug)]
pub struct Expression {
    source: String,
    /// In postfix order, which keeps the operands in the order of the source.
    instructions: Vec<Instruction>,
}

impl Expression {
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The names that it uses, in order and with repetitions.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.name_ranges().map(|range| &self.source[range])
    }

    fn name_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.instructions
            .iter()
            .filter_map(|instruction| match instruction {
                Instruction::PushName(range) => Some(range.clone()),
                Instruction::PushNumber(_) | Instruction::Apply(_) => None,
            })
    }

    /// Returns the source with each name replaced by what `replace` gives for it.
    pub fn substitute_names(&self, replace: impl Fn(&str) -> String) -> String {
        let mut text = String::new();
        let mut copied_up_to = 0;
        for range in self.name_ranges() {
            text += &self.source[copied_up_to..range.start];
            copied_up_to = range.end;
            text += &replace(&self.source[range]);
        }
        text + &self.source[copied_up_to..]
    }

    /// Evaluates it, with `value_of` giving the value of each name. Returns the result, and whether
    /// that is only a lower bound. Without a `declared_unit`, the unit is inferred.
    pub fn evaluate<E: From<EvaluationError>>(
        &self,
        declared_unit: Option<&WrittenUnit>,
        value_of: impl Fn(&str) -> Result<Term, E>,
    ) -> Result<(Quantity, bool), E> {
        let result = self.run_instructions(value_of)?;
        let quantity = match declared_unit {
            Some(unit) => {
                self.reject_redundant_conversion(unit, &result)?;
                result.in_declared_unit(unit)?
            }
            None => result.in_inferred_unit()?,
        };
        Ok((quantity, result.is_lower_bound))
    }

    fn run_instructions<E: From<EvaluationError>>(
        &self,
        value_of: impl Fn(&str) -> Result<Term, E>,
    ) -> Result<Term, E> {
        let mut stack: Vec<Term> = Vec::new();
        for instruction in &self.instructions {
            let term = match instruction {
                Instruction::PushNumber(number) => Term::constant(number),
                Instruction::PushName(range) => value_of(&self.source[range.clone()])?,
                Instruction::Apply(operator) => {
                    let right = stack.pop().ok_or(EvaluationError::MissingOperand)?;
                    let left = stack.pop().ok_or(EvaluationError::MissingOperand)?;
                    left.apply(*operator, right)?
                }
            };
            stack.push(term);
        }
        Ok(stack.pop().ok_or(EvaluationError::Empty)?)
    }

    /// Rejects an expression that converts to its declared unit by itself, such as `a / b * 100` in
    /// % or `rss / 1e6` in MB. The result would be converted twice.
    fn reject_redundant_conversion(
        &self,
        declared_unit: &WrittenUnit,
        result: &Term,
    ) -> Result<(), EvaluationError> {
        let unit_has_prefix = declared_unit.to_base(1.0) != 1.0;
        let conversion_factors = if declared_unit.base == Unit::percent() && result.is_plain() {
            &[100.0]
        } else if unit_has_prefix && !result.is_plain() {
            PREFIX_CONVERSION_FACTORS
        } else {
            return Ok(());
        };
        for instruction in &self.instructions {
            if let Instruction::PushNumber(number) = instruction
                && number.unit.is_plain()
                && conversion_factors.contains(&number.value)
            {
                return Err(EvaluationError::RedundantConversion(number.value));
            }
        }
        Ok(())
    }
}

impl FromStr for Expression {
    type Err = ParseExpressionError;

    fn from_str(source: &str) -> Result<Self, ParseExpressionError> {
        Ok(Self {
            instructions: parser::compile(source)?,
            source: source.into(),
        })
    }
}

manifest_string!(Expression, "Expression", {
    "type": "string",
    "description": "An arithmetic expression with `+`, `-`, `*`, `/`, `min()` and `max()`. Its \
        operands are metrics, numbers with units, `vars.NAME`, `inputs.NAME.duration` and \
        `inputs.NAME.size`. It is not a template.",
    "examples": ["rss.max * (1 + vars.headroom) + 200 MB"]
});

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    struct EvaluatedExpression {
        value: f64,
        unit: String,
        is_lower_bound: bool,
    }

    fn example_value_of(name: &str) -> anyhow::Result<Term> {
        let exactly = |text: &str| Term::measured(&text.parse().unwrap(), false);
        let at_least = |text: &str| Term::measured(&text.parse().unwrap(), true);
        Ok(match name {
            "rss.max" => exactly("200 MB"),
            "cpu" => exactly("8%"),
            "probe-1.cpu" => at_least("3%"),
            "time" => exactly("4 s"),
            "tokens" => exactly("100 tokens"),
            "energy" => exactly("50 J"),
            "vars.headroom" => Term::constant(&"25%".parse().unwrap()),
            _ => anyhow::bail!("no {name}"),
        })
    }

    /// Returns the result rounded to nine decimals.
    fn evaluate(source: &str, unit: Option<&str>) -> anyhow::Result<EvaluatedExpression> {
        let unit = unit.map(|unit| unit.parse().unwrap());
        let expression = Expression::from_str(source)?;
        let (result, is_lower_bound) = expression.evaluate(unit.as_ref(), example_value_of)?;
        Ok(EvaluatedExpression {
            value: (result.value * 1e9).round() / 1e9,
            unit: result.unit.to_string(),
            is_lower_bound,
        })
    }

    #[test]
    fn units_are_carried_through() {
        for (source, unit, value, result_unit) in [
            ("rss.max * (1 + vars.headroom) + 50MB", None, 300e6, "bytes"),
            ("rss.max", Some("MiB"), 200e6, "bytes"),
            ("cpu - 0.5%", None, 7.5, "%"),
            ("cpu * time", Some("s"), 0.32, "s"),
            ("rss.max / 1 GB", Some("%"), 20.0, "%"),
            ("tokens / time", None, 25.0, "tokens/s"),
            ("energy / time", Some("W"), 12.5, "W"),
            ("energy / tokens", None, 0.5, "J/tokens"),
            ("time / 8 s", Some("x"), 0.5, "x"),
            ("-2 - 3 - 4 * 2 / 8", None, -6.0, ""),
            ("max(time - 5 s, 0) + min(1s, 2s, 500 ms)", None, 0.5, "s"),
            ("rss.max / 10 MB/s", None, 20.0, "s"),
        ] {
            assert_eq!(
                evaluate(source, unit).unwrap(),
                EvaluatedExpression {
                    value,
                    unit: result_unit.into(),
                    is_lower_bound: false
                },
                "{source}"
            );
        }
    }

    #[test]
    fn what_would_give_a_wrong_number_is_refused() {
        for (source, unit, cause) in [
            (
                "rss.max + time",
                None,
                "one side is in bytes and the other in s",
            ),
            (
                "cpu - 0.5",
                None,
                "one side is in % and the other a plain number",
            ),
            ("rss.max", Some("s"), "the result is in bytes"),
            ("cpu * 2", Some("W"), "the result is in %"),
            ("3", Some("J"), "energy"),
            ("rss.max / 1e6", Some("MB"), "remove the factor 1000000"),
            ("100 * time / 1 s", Some("%"), "remove the factor 100"),
            ("cpu - probe-1.cpu", None, "lower bound"),
            ("time * time", None, "give a `unit`"),
            ("(cpu", None, "`)`"),
            ("cpu cpu", None, "unexpected `cpu`"),
            ("mean(cpu)", None, "min and max"),
            (&"(".repeat(500), None, "nested"),
        ] {
            let error = evaluate(source, unit).unwrap_err().to_string();
            assert!(error.contains(cause), "{source}: {error}");
        }
    }

    #[test]
    fn a_lower_bound_makes_the_result_a_lower_bound() {
        assert_eq!(
            evaluate("(cpu + probe-1.cpu) / 2", None).unwrap(),
            EvaluatedExpression {
                value: 5.5,
                unit: "%".into(),
                is_lower_bound: true
            }
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn no_text_panics(source in "([-+*/(),% .é]|[0-9]|cpu|time|min|MB|e){0,12}") {
            let _ = evaluate(&source, None);
        }
    }
}
