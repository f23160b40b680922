//! Turns Go's units into metrics, with what a file's `Unit` lines say about them.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::line::lines;
use crate::results::import::limited_rows::{ImportLimit, MAX_NAMES};
use crate::results::import::name_heuristics::guess_direction;
use crate::results::import::row::ImportedValue;
use crate::results::{Better, Metric};
use crate::units::Unit;

/// The `Unit` lines of a file, such as `Unit ops/sec better=higher`. Each applies to the whole
/// file, wherever it stands.
#[derive(Default)]
pub struct UnitMetadata<'a> {
    directions: HashMap<&'a str, Better>,
    /// Whether a unit has `assume=exact`, which says that its values do not vary between runs.
    exactness: HashMap<&'a str, bool>,
}

impl<'a> UnitMetadata<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut metadata = Self::default();
        for (line, number) in lines(text).zip(1..) {
            let mut words = line.split_whitespace();
            if words.next() == Some("Unit")
                && let Some(unit) = words.next()
            {
                for (key, value) in words.filter_map(|word| word.split_once('=')) {
                    let added = metadata.add(unit, key, value);
                    added.with_context(|| format!("line {number}"))?;
                }
            }
        }
        Ok(metadata)
    }

    /// The format leaves other keys to each tool, so they are ignored.
    fn add(&mut self, unit: &'a str, key: &str, value: &str) -> Result<()> {
        let base = base_unit(unit);
        let contradicts_earlier_line = match (key, value) {
            ("better", "higher") => {
                self.directions.insert(base, Better::Higher) == Some(Better::Lower)
            }
            ("better", "lower") => {
                self.directions.insert(base, Better::Lower) == Some(Better::Higher)
            }
            ("assume", "exact") => self.exactness.insert(base, true) == Some(false),
            ("assume", "nothing") => self.exactness.insert(base, false) == Some(true),
            ("better", _) => bail!("`better` should be `higher` or `lower`, not `{value}`"),
            ("assume", _) => bail!("`assume` should be `nothing` or `exact`, not `{value}`"),
            _ => false,
        };
        if contradicts_earlier_line {
            bail!("`{key}={value}` contradicts an earlier line about the unit {unit}");
        }
        if self.directions.len().max(self.exactness.len()) > MAX_NAMES {
            bail!(ImportLimit::Names);
        }
        Ok(())
    }

    /// Converts a value in one of Go's units. A custom unit becomes a metric of that name.
    pub fn convert(&self, value: f64, unit: &str) -> ImportedValue {
        let mut imported = convert_by_name(value, unit);
        let metric = Rc::make_mut(&mut imported.metric);
        if let Some(&better) = self.directions.get(base_unit(unit)) {
            metric.better = better;
            imported.direction_is_guessed = false;
        }
        metric.deterministic = self.exactness.get(base_unit(unit)) == Some(&true);
        imported
    }
}

/// benchstat takes a line about `sec/op` to be about `ns/op` too, and likewise for `B/s`.
fn base_unit(unit: &str) -> &str {
    match unit {
        "ns/op" => "sec/op",
        "MB/s" => "B/s",
        other => other,
    }
}

fn convert_by_name(value: f64, go_unit: &str) -> ImportedValue {
    let metric = |name: &str, unit| Metric::new(name, unit, format!("Go's {go_unit}"));
    match go_unit {
        "ns/op" => ImportedValue::new(metric("time", Unit::seconds()), value / 1e9),
        "B/op" => ImportedValue::new(metric("bytes", Unit::bytes()), value),
        "allocs/op" => ImportedValue::new(metric("allocs", Unit::count()), value),
        "MB/s" => {
            let mut speed = metric("speed", Unit::bytes().per_second());
            speed.better = Better::Higher;
            ImportedValue::new(speed, value * 1e6)
        }
        custom => {
            let mut metric = metric(&Metric::name_part(custom), Unit::default());
            metric.better = guess_direction(custom);
            ImportedValue {
                direction_is_guessed: true,
                ..ImportedValue::new(metric, value)
            }
        }
    }
}
