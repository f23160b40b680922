//! Go's benchmark text: `BenchmarkName ITERATIONS VALUE UNIT …`, under lines such as `pkg: path`.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::{CASE, Import, Row};
use crate::results::{Better, Metric};
use crate::units::Unit;

/// `None` for text without a benchmark line.
pub(super) fn read(text: &str) -> Result<Option<Import>> {
    let (mut labels, mut rows) = (
        IndexMap::from([(CASE.to_owned(), String::new())]),
        Vec::new(),
    );
    for (line, number) in text
        .trim_start_matches('\u{feff}')
        .lines()
        .flat_map(|line| line.split('\r'))
        .zip(1..)
    {
        if let Some((key @ ("goos" | "goarch" | "pkg" | "cpu"), value)) = line.split_once(':') {
            labels.insert(key.into(), value.trim().into());
        }
        if let Some(name) = line
            .split_once("--- FAIL: Benchmark")
            .and_then(|(_, rest)| rest.split_whitespace().next())
        {
            labels[CASE] = name.into();
            rows.push(Row {
                labels: labels.clone(),
                values: Vec::new(),
                failure: Some(format!("FAIL on line {number}")),
            });
        }
        let Some(rest) = line
            .strip_prefix("Benchmark")
            .filter(|rest| !rest.starts_with([' ', ':']))
        else {
            continue;
        };
        // With -v a name also stands on a line of its own.
        let [name, iterations, figures @ ..] = &rest.split_whitespace().collect::<Vec<_>>()[..]
        else {
            continue;
        };
        if iterations.parse::<u64>().is_err() {
            continue;
        }
        let figure = |pair: &[&str]| Some(figure(pair[0].parse().ok()?, pair.get(1)?));
        let values = figures
            .chunks(2)
            .map(figure)
            .collect::<Option<Vec<_>>>()
            .filter(|values| !values.is_empty());
        let values = values.with_context(|| {
            format!("line {number}: values and their units should follow the iterations")
        })?;
        labels[CASE] = (*name).into();
        rows.push(Row {
            labels: labels.clone(),
            values,
            failure: None,
        });
    }
    Ok((!rows.is_empty()).then_some(Import {
        tool: "Go",
        rows,
        warning: None,
    }))
}

fn figure(value: f64, unit: &str) -> (Metric, f64) {
    let (name, base, value) = match unit {
        "ns/op" => ("time".into(), Unit::seconds(), value / 1e9),
        "B/op" => ("bytes".into(), Unit::bytes(), value),
        "allocs/op" => ("allocs".into(), Unit::count(), value),
        "MB/s" => ("speed".into(), Unit::bytes().per_second(), value * 1e6),
        other => (Metric::name_part(other), Unit::default(), value),
    };
    let better = if unit.ends_with("/s") {
        Better::Higher
    } else {
        Better::Lower
    };
    (
        Metric {
            better,
            ..Metric::new(name, base, format!("Go's {unit}"))
        },
        value,
    )
}
