//! Imports the text that `go test -bench` prints: lines of the form
//! `BenchmarkName ITERATIONS VALUE UNIT …`, below headers such as `pkg: path`.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::row::{CASE_LABEL, ImportedRow, ImportedValue};
use crate::results::{Better, Metric};
use crate::units::Unit;

/// One row for each result and each failure in `text`. There are none if Go did not write it.
pub fn rows(text: &str) -> Result<Vec<ImportedRow>> {
    // A header labels every benchmark below it. The name is inserted first, to come first in a
    // case.
    let mut labels = IndexMap::from([(CASE_LABEL.to_owned(), String::new())]);
    let mut rows = Vec::new();
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .flat_map(|line| line.split('\r'));
    for (line, number) in lines.zip(1..) {
        if let Some((key @ ("goos" | "goarch" | "pkg" | "cpu"), value)) = line.split_once(':') {
            labels.insert(key.into(), value.trim().into());
        }
        if let Some(name) = failed_benchmark(line) {
            labels.insert(CASE_LABEL.into(), name.into());
            rows.push(ImportedRow {
                labels: labels.clone(),
                values: Vec::new(),
                failure: Some(format!("FAIL on line {number}")),
            });
        }
        if let Some((name, words)) = split_result_line(line) {
            let values = parse_values(&words).with_context(|| {
                format!("line {number}: values and their units should follow the iterations")
            })?;
            labels.insert(CASE_LABEL.into(), name.into());
            rows.push(ImportedRow {
                labels: labels.clone(),
                values,
                failure: None,
            });
        }
    }
    Ok(rows)
}

/// The name of the benchmark whose failure `line` reports.
fn failed_benchmark(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("--- FAIL: Benchmark")?;
    rest.split_whitespace().next()
}

/// The benchmark's name and the words after its iteration count, if `line` is a result.
fn split_result_line(line: &str) -> Option<(&str, Vec<&str>)> {
    let rest = line.strip_prefix("Benchmark")?;
    if rest.starts_with([' ', ':']) {
        return None;
    }
    let mut words = rest.split_whitespace();
    let name = words.next()?;
    // With -v, Go also prints each name on a line of its own, without an iteration count.
    let _iterations: u64 = words.next()?.parse().ok()?;
    Some((name, words.collect()))
}

/// Parses one or more pairs of a number and a unit, as in `12.5 ns/op 3 allocs/op`.
fn parse_values(words: &[&str]) -> Option<Vec<ImportedValue>> {
    if words.is_empty() {
        return None;
    }
    let mut values = Vec::new();
    for pair in words.chunks(2) {
        let [number, unit] = pair else {
            return None;
        };
        values.push(convert(number.parse().ok()?, unit));
    }
    Some(values)
}

/// Converts a value in one of Go's units. A custom unit becomes a metric of that name.
fn convert(value: f64, go_unit: &str) -> ImportedValue {
    let better = if go_unit.ends_with("/s") {
        Better::Higher
    } else {
        Better::Lower
    };
    let metric = |name: &str, unit| Metric {
        better,
        ..Metric::new(name, unit, format!("Go's {go_unit}"))
    };
    match go_unit {
        "ns/op" => ImportedValue::new(metric("time", Unit::seconds()), value / 1e9),
        "B/op" => ImportedValue::new(metric("bytes", Unit::bytes()), value),
        "allocs/op" => ImportedValue::new(metric("allocs", Unit::count()), value),
        "MB/s" => ImportedValue::new(metric("speed", Unit::bytes().per_second()), value * 1e6),
        custom => ImportedValue::new(metric(&Metric::name_part(custom), Unit::default()), value),
    }
}
