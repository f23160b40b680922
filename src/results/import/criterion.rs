//! Imports criterion's `sample.json` files, in which a sample is the time of several iterations.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::json_fields::{array, number};
use super::limited_rows::LimitedRows;
use super::row::{Import, ImportedRow, ImportedValue};
use super::tool::BenchmarkTool;
use crate::results::{Metric, regular_file};
use crate::units::Unit;

/// criterion writes about 2 kB for its default of 100 samples.
const MAX_FILE_MIB: u64 = 4;
const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// Reads the latest samples in `target/criterion` or in a part of it, or else the samples in the
/// folder of one saved baseline. `None` if the folder has no samples.
pub fn read_folder(folder: &Path) -> Result<Option<Import>> {
    let files = sample_files(folder)?;
    if files.is_empty() {
        return Ok(None);
    }
    let mut rows = LimitedRows::default();
    for file in files {
        let benchmark = read_json(&file.with_file_name("benchmark.json"))?;
        let name = benchmark["full_id"]
            .as_str()
            .with_context(|| format!("{} has no `full_id` beside it", file.display()))?;
        let samples = read_json(&file)?;
        add_rows(&samples, name, &mut rows).with_context(|| file.display().to_string())?;
    }
    Ok(Some(rows.into_import(BenchmarkTool::Criterion)))
}

fn sample_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let saved_baseline = folder.join("sample.json");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder) {
        let file = entry?.into_path();
        if file.ends_with("new/sample.json") || file == saved_baseline {
            files.push(file);
        }
    }
    files.sort();
    Ok(files)
}

fn read_json(path: &Path) -> Result<Value> {
    let location = || path.display().to_string();
    let bytes = regular_file::read_limited(path, MAX_FILE_MIB).with_context(location)?;
    serde_json::from_slice(&bytes).with_context(location)
}

/// Adds a row for each sample in a `sample.json` of the benchmark `name`.
pub fn add_rows(samples: &Value, name: &str, rows: &mut LimitedRows) -> Result<()> {
    let times = array(samples, "times")?;
    let iteration_counts = array(samples, "iters")?;
    ensure!(
        times.len() == iteration_counts.len(),
        "`times` and `iters` differ in length"
    );
    ensure!(!times.is_empty(), "`times` is empty");
    let metric = Metric::new("time", Unit::seconds(), "criterion, for one iteration");
    for (time, iterations) in times.iter().zip(iteration_counts) {
        let nanoseconds = number(time, "times")? / number(iterations, "iters")?;
        let seconds = nanoseconds / NANOSECONDS_PER_SECOND;
        rows.add(ImportedRow {
            values: vec![ImportedValue::new(metric.clone(), seconds)],
            ..ImportedRow::named(name)
        })?;
    }
    Ok(())
}
