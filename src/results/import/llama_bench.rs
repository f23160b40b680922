//! `llama-bench -o json` and `-o jsonl`: a record for each test, with its samples.

use anyhow::Result;
use serde_json::Value;

use super::{Row, labels, list, number};
use crate::results::{Better, Metric};
use crate::units::Unit;

/// Fields that are results, the build's identity, or already in the case's name.
const NO_SETTINGS: [&str; 9] = [
    "avg_",
    "stddev_",
    "samples_",
    "build_",
    "test_time",
    "n_prompt",
    "n_gen",
    "n_depth",
    "model_",
];

pub(super) fn rows(record: &Value) -> Result<Vec<Row>> {
    let (prompt, answer) = (
        number(&record["n_prompt"], "n_prompt")?,
        number(&record["n_gen"], "n_gen")?,
    );
    let (name, test) = match (prompt > 0.0, answer > 0.0) {
        (true, false) => ("prefill", format!("pp{prompt}")),
        (false, true) => ("decode", format!("tg{answer}")),
        _ => ("combined", format!("pp{prompt}+tg{answer}")),
    };
    let depth = record["n_depth"].as_u64().filter(|depth| *depth > 0);
    let mut row = Row::named(&depth.map_or(test.clone(), |depth| format!("{test} @ d{depth}")));
    let settings = labels(record, |key| {
        key == "model_type" || !NO_SETTINGS.iter().any(|start| key.starts_with(start))
    });
    // Builds differ in whether a switch is a boolean or a number.
    row.labels.extend(settings.map(|(key, value)| {
        let switch = ["false", "true"].iter().position(|word| *word == value);
        (key, switch.map_or(value, |switch| switch.to_string()))
    }));
    let file = record["model_filename"]
        .as_str()
        .and_then(|path| path.rsplit(['/', '\\']).next());
    row.labels
        .extend(file.map(|file| ("model".into(), file.into())));

    let metric = Metric {
        better: Better::Higher,
        ..Metric::new(name, Unit::tokens().per_second(), "llama-bench")
    };
    let sample = |rate| {
        Ok(Row {
            values: vec![(metric.clone(), number(rate, "samples_ts")?)],
            ..row.clone()
        })
    };
    list(record, "samples_ts")?.iter().map(sample).collect()
}
