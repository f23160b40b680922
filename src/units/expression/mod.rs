//! Arithmetic on quantities: `rss.max * (1 + vars.headroom) + 200 MB`.

mod parse;
mod term;

use std::ops::Range;
use std::str::FromStr;

pub use term::Term;

use super::{Quantity, Unit, WrittenUnit, manifest_string};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

/// One instruction of a stack machine.
#[derive(Clone, Debug)]
enum Item {
    Number(Quantity),
    /// Where the name stands in the source.
    Name(Range<usize>),
    Apply(Operator),
}

#[derive(Clone, Debug)]
pub struct Expression {
    source: String,
    postfix: Vec<Item>,
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        Ok(Self {
            postfix: parse::postfix(source)?,
            source: source.into(),
        })
    }
}

manifest_string!(Expression, "Expression", {
    "type": "string",
    "description": "Arithmetic with + - * / min() max() on metrics, `vars.NAME`, `inputs.NAME.duration`, \
        `inputs.NAME.size` and numbers with units. Not a template.",
    "examples": ["rss.max * (1 + vars.headroom) + 200 MB"]
});

impl Expression {
    pub fn source(&self) -> &str {
        &self.source
    }

    fn places(&self) -> impl Iterator<Item = Range<usize>> {
        self.postfix.iter().filter_map(|item| {
            if let Item::Name(at) = item {
                Some(at.clone())
            } else {
                None
            }
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.places().map(|at| &self.source[at])
    }

    /// The source with each name replaced.
    pub fn substitute_names(&self, replace: impl Fn(&str) -> String) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for at in self.places() {
            text += &self.source[done..at.start];
            done = at.end;
            text += &replace(&self.source[at]);
        }
        text + &self.source[done..]
    }

    /// The result in `unit`, or in the unit that it works out to. The flag says that it is a lower bound.
    pub fn evaluate(
        &self,
        unit: Option<&WrittenUnit>,
        value_of: impl Fn(&str) -> Result<Term, String>,
    ) -> Result<(Quantity, bool), String> {
        let mut stack: Vec<Term> = Vec::new();
        for item in &self.postfix {
            let term = match item {
                Item::Number(number) => Term::constant(number),
                Item::Name(at) => value_of(&self.source[at.clone()])?,
                Item::Apply(operator) => {
                    let (right, left) = stack
                        .pop()
                        .zip(stack.pop())
                        .ok_or("an operand is missing")?;
                    left.apply(*operator, right)?
                }
            };
            stack.push(term);
        }
        let result = stack.pop().ok_or("the expression is empty")?;
        if let Some(factor) = unit.and_then(|unit| self.conversion_by_hand(unit, &result)) {
            return Err(format!(
                "`unit` does the converting, so leave out the {factor}"
            ));
        }
        Ok((result.quantity(unit)?, result.at_least))
    }

    /// `a / b * 100` in % or `rss / 1e6` in MB would be converted twice.
    fn conversion_by_hand(&self, unit: &WrittenUnit, result: &Term) -> Option<f64> {
        let factors: &[f64] = match () {
            () if unit.base == Unit::percent() && result.is_plain() => &[100.0],
            () if unit.to_base(1.0) != 1.0 && !result.is_plain() => &[
                60.0,
                3600.0,
                1e3,
                1e6,
                1e9,
                1024.0,
                1_048_576.0,
                1_073_741_824.0,
            ],
            () => &[],
        };
        self.postfix.iter().find_map(|item| match item {
            Item::Number(Quantity { value, unit })
                if unit.is_plain() && factors.contains(value) =>
            {
                Some(*value)
            }
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work_out(source: &str, unit: Option<&str>) -> Result<(f64, String, bool), String> {
        let value_of = |name: &str| {
            let measured = |text: &str, at_least| Term::measured(&text.parse().unwrap(), at_least);
            Ok(match name {
                "rss.max" => measured("200 MB", false),
                "cpu" => measured("8%", false),
                "probe-1.cpu" => measured("3%", true),
                "time" => measured("4 s", false),
                "tokens" => measured("100 tokens", false),
                "energy" => measured("50 J", false),
                "vars.headroom" => Term::constant(&"25%".parse().unwrap()),
                _ => return Err(format!("no {name}")),
            })
        };
        let unit = unit.map(|unit| unit.parse().unwrap());
        let (result, at_least) = source
            .parse::<Expression>()?
            .evaluate(unit.as_ref(), value_of)?;
        Ok((
            (result.value * 1e9).round() / 1e9,
            result.unit.to_string(),
            at_least,
        ))
    }

    #[test]
    fn units_are_carried_through() {
        for (source, unit, value, in_unit) in [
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
                work_out(source, unit),
                Ok((value, in_unit.into(), false)),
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
            ("rss.max", Some("s"), "works out in bytes"),
            ("cpu * 2", Some("W"), "works out in %"),
            ("3", Some("J"), "energy"),
            ("rss.max / 1e6", Some("MB"), "leave out the 1000000"),
            ("100 * time / 1 s", Some("%"), "leave out the 100"),
            ("cpu - probe-1.cpu", None, "lower bound"),
            ("time * time", None, "give a `unit`"),
            ("(cpu", None, "`)`"),
            ("cpu cpu", None, "unexpected `cpu`"),
            ("mean(cpu)", None, "min and max"),
            (&"(".repeat(500), None, "nested"),
        ] {
            let error = work_out(source, unit).unwrap_err();
            assert!(error.contains(cause), "{source}: {error}");
        }
    }

    #[test]
    fn a_lower_bound_stays_one() {
        assert_eq!(
            work_out("(cpu + probe-1.cpu) / 2", None),
            Ok((5.5, "%".into(), true))
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn no_text_panics(source in "([-+*/(),% .é]|[0-9]|cpu|time|min|MB|e){0,12}") {
            let _ = work_out(&source, None);
        }
    }
}
