//! Plain JSON lines: texts name the case, and numbers are metrics, whose names tell their unit and direction.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{GUESSED, Row};
use crate::results::{Better, Metric};
use crate::template::scalar_text;
use crate::units::{Unit, WrittenUnit};

/// Fields that differ from run to run, and neither name a case nor measure anything.
const INCIDENTAL: [&str; 8] = [
    "timestamp",
    "date",
    "id",
    "run",
    "run_id",
    "repetition",
    "iteration",
    "seed",
];
/// Numbers that are settings, and so tell cases apart.
const SETTINGS: [&str; 10] = [
    "threads",
    "n_threads",
    "workers",
    "concurrency",
    "batch",
    "batch_size",
    "n_batch",
    "n_ctx",
    "n_prompt",
    "n_gen",
];
const MORE_IS_BETTER: [&str; 11] = [
    "tps",
    "qps",
    "rps",
    "fps",
    "ops",
    "throughput",
    "speed",
    "bandwidth",
    "accuracy",
    "precision",
    "recall",
];
/// Before `_s`, these make a rate and not a time.
const COUNTED: [&str; 10] = [
    "req", "reqs", "requests", "ops", "it", "items", "kb", "mb", "gb", "bytes",
];

/// The fields in `keys` are labels even if they are numbers.
pub(super) fn rows(record: &Value, keys: &[String]) -> Result<Vec<Row>> {
    ensure!(record.is_object(), "a row should be an object");
    let mut row = Row::default();
    add("", record, keys, &mut row);
    Ok(vec![row])
}

fn add(name: &str, value: &Value, keys: &[String], row: &mut Row) {
    match value {
        _ if name == "error" && !value.is_number()
            || matches!(name, "ok" | "success") && value.is_boolean() =>
        {
            let failed = if name == "error" {
                !(value.is_null() || *value == false || value == "")
            } else {
                *value == false
            };
            row.failure = row
                .failure
                .take()
                .or(failed.then(|| format!("`{name}` is {value}")));
        }
        _ if name == super::CASE
            || SETTINGS.contains(&name)
            || keys.iter().any(|key| key == name) =>
        {
            _ = row.labels.insert(name.into(), scalar_text(value))
        }
        _ if INCIDENTAL.contains(&name) => {}
        Value::Object(fields) => {
            for (key, value) in fields {
                add(
                    &Metric::full_name(Some(name).filter(|name| !name.is_empty()), key),
                    value,
                    keys,
                    row,
                );
            }
        }
        Value::Number(number) => row.values.extend(
            number
                .as_f64()
                .map(|number| by_name(name, number, "JSON lines")),
        ),
        Value::String(text)
            if text.parse::<jiff::Timestamp>().is_ok()
                || text.parse::<jiff::civil::DateTime>().is_ok() => {}
        Value::String(_) | Value::Bool(_) => _ = row.labels.insert(name.into(), scalar_text(value)),
        Value::Null | Value::Array(_) => {}
    }
}

/// `kb` and `mb` stay as written, since programs mean 1000 by them as often as 1024.
pub(super) fn by_name(name: &str, value: f64, source: &str) -> (Metric, f64) {
    let lower = name.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric()).collect();
    let (unit, is_rate) = match words[..] {
        [
            ..,
            what @ ("tok" | "tokens" | "bytes"),
            "per",
            "s" | "sec" | "second",
        ] => (format!("{what}/s"), true),
        [.., "per", "s" | "sec" | "second"] => ("/s".into(), true),
        [.., "tok" | "tokens", "s"] => ("tokens/s".into(), true),
        [.., what, "s"] if COUNTED.contains(&what) => ("/s".into(), true),
        _ if words
            .windows(2)
            .any(|pair| matches!(pair, ["per", "s" | "sec" | "second"])) =>
        {
            (String::new(), true)
        }
        [
            ..,
            unit @ ("s" | "sec" | "seconds" | "ms" | "us" | "ns" | "bytes" | "kib" | "mib" | "gib"),
        ] => (unit.into(), false),
        _ => (
            String::new(),
            words.iter().any(|word| MORE_IS_BETTER.contains(word)),
        ),
    };
    let unit: WrittenUnit = unit.parse().unwrap_or(Unit::default().into());
    let (better, word) = if is_rate {
        (Better::Higher, "higher")
    } else {
        (Better::Lower, "lower")
    };
    let source = format!("{source}; {GUESSED} {word} is taken to be better");
    (
        Metric {
            better,
            ..Metric::new(name, unit.base.clone(), source)
        },
        unit.to_base(value),
    )
}
