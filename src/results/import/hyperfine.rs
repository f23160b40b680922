//! `hyperfine --export-json`: version 1 lists `times`, and version 2 `measurements`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Row, list, number};
use crate::results::Metric;
use crate::units::{Unit, WrittenUnit};

pub(super) fn rows(file: &Value) -> Result<Vec<Row>> {
    let each = list(file, "results")?
        .iter()
        .zip(1..)
        .map(|(result, place)| runs(result).with_context(|| format!("result {place}")));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

fn runs(result: &Value) -> Result<Vec<Row>> {
    let name = result["name"]
        .as_str()
        .or(result["command"].as_str())
        .context("`command` is missing")?;
    let row = |values, code: Option<&Value>| Row {
        values,
        failure: code
            .filter(|code| code.as_f64() != Some(0.0))
            .map(|code| format!("its exit code was {code}")),
        ..Row::named(name)
    };
    let metric = |name: &str, unit| Metric::new(name, unit, "hyperfine");
    if result.get("measurements").is_none() {
        let run = |(index, time)| {
            let mut values = vec![(metric("wall_time", Unit::seconds()), number(time, "times")?)];
            values.extend(
                result["memory_usage_byte"][index]
                    .as_f64()
                    .map(|bytes| (metric("rss.max", Unit::bytes()), bytes)),
            );
            Ok(row(values, result["exit_codes"].get(index)))
        };
        return list(result, "times")?.iter().enumerate().map(run).collect();
    }
    let figure = |(key, figure): (&String, &Value)| {
        let unit = figure["unit"]
            .as_str()
            .and_then(|unit| unit.parse().ok())
            .unwrap_or(WrittenUnit::from(Unit::default()));
        let name = match key.as_str() {
            "time_wall_clock" => "wall_time",
            "time_cpu" => "cpu_time",
            "memory_peak_resident" => "rss.max",
            other => other,
        };
        Ok((
            metric(name, unit.base.clone()),
            unit.to_base(number(&figure["value"], key)?),
        ))
    };
    let run = |run: &Value| {
        let figures = run
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, figure)| figure.is_object());
        Ok(row(
            figures.map(figure).collect::<Result<_>>()?,
            run.get("exit_code"),
        ))
    };
    list(result, "measurements")?.iter().map(run).collect()
}
