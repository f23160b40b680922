//! criterion's `sample.json` files, in which a sample is a time for a number of iterations.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Import, ONE_LAUNCH, Row, list, number};
use crate::results::Metric;
use crate::units::Unit;

/// `target/criterion` or a part of it, whose latest samples count; or the folder of one saved baseline.
pub(super) fn folder(path: &Path) -> Result<Import> {
    let json = |path: &Path| {
        let parsed = || anyhow::Ok(serde_json::from_slice::<Value>(&std::fs::read(path)?)?);
        parsed().with_context(|| path.display().to_string())
    };
    let mut samples: Vec<_> = walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .map(|file| file.into_path())
        .collect();
    samples.retain(|file| file.ends_with("new/sample.json") || *file == path.join("sample.json"));
    samples.sort();
    ensure!(
        !samples.is_empty(),
        "it is neither a results folder nor one of criterion's"
    );
    let mut all = Vec::new();
    for file in samples {
        let about = json(&file.with_file_name("benchmark.json"))?;
        let name = about["full_id"]
            .as_str()
            .with_context(|| format!("{} has no `full_id` beside it", file.display()))?;
        all.extend(rows(&json(&file)?, name).with_context(|| file.display().to_string())?);
    }
    Ok(Import {
        tool: "criterion",
        rows: all,
        warning: Some(ONE_LAUNCH.into()),
    })
}

pub(super) fn rows(samples: &Value, name: &str) -> Result<Vec<Row>> {
    let (times, iterations) = (list(samples, "times")?, list(samples, "iters")?);
    ensure!(
        times.len() == iterations.len(),
        "`times` and `iters` differ in length"
    );
    let row = |(time, iterations)| {
        let seconds = number(time, "times")? / number(iterations, "iters")? / 1e9;
        Ok(Row {
            values: vec![(
                Metric::new("time", Unit::seconds(), "criterion, for one iteration"),
                seconds,
            )],
            ..Row::named(name)
        })
    };
    times.iter().zip(iterations).map(row).collect()
}
