//! Imports the output of `llama-bench -o json` and `-o jsonl`, which has a record for each test
//! with that test's samples.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::json_fields::{array, fields, number};
use super::limited_rows::LimitedRows;
use super::row::{ImportedRow, ImportedValue, RowRemark, RowStatus};
use crate::results::{Better, Metric};
use crate::template::scalar_text;
use crate::units::Unit;

/// Prefixes of the fields that are not settings: results, the build's identity, and whatever is
/// already part of the test's name.
const NON_SETTING_PREFIXES: [&str; 9] = [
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

/// Adds a row for each sample of the test in `record`.
pub fn add_rows(record: &Value, rows: &mut LimitedRows) -> Result<()> {
    let prompt_tokens = number(&record["n_prompt"], "n_prompt")?;
    let generated_tokens = number(&record["n_gen"], "n_gen")?;
    // A test has the name that llama-bench's own table gives it, such as `pp512 @ d4096`.
    let (metric_name, mut test_name) = match (prompt_tokens > 0.0, generated_tokens > 0.0) {
        (true, false) => ("prefill", format!("pp{prompt_tokens}")),
        (false, true) => ("decode", format!("tg{generated_tokens}")),
        _ => (
            "combined",
            format!("pp{prompt_tokens}+tg{generated_tokens}"),
        ),
    };
    if let Some(depth @ 1..) = record["n_depth"].as_u64() {
        test_name += &format!(" @ d{depth}");
    }

    let labelled = labelled_row(&test_name, record);
    let metric = Metric {
        better: Better::Higher,
        ..Metric::new(metric_name, Unit::tokens().per_second(), "llama-bench")
    };
    let rates = array(record, "samples_ts")?;
    ensure!(!rates.is_empty(), "`samples_ts` is empty");
    for rate in rates {
        let mut row = labelled.clone();
        if rate.is_null() {
            row.status = RowStatus::Failed(RowRemark::NotFinite("samples_ts"));
        } else {
            let rate = number(rate, "samples_ts")?;
            row.values.push(ImportedValue::new(metric.clone(), rate));
        }
        rows.add(row)?;
    }
    Ok(())
}

/// A row without values, labelled with the test's settings and the file name of its model.
fn labelled_row(test_name: &str, record: &Value) -> ImportedRow {
    let mut row = ImportedRow::named(test_name);
    for (key, value) in fields(record) {
        if is_setting(key) {
            row.labels.insert(key.clone(), setting_text(value));
        }
    }
    if let Some(path) = record["model_filename"].as_str()
        && let Some(file_name) = path.rsplit(['/', '\\']).next()
    {
        row.labels.insert("model".into(), file_name.into());
    }
    row
}

fn is_setting(key: &str) -> bool {
    let has_prefix = |prefix: &&str| key.starts_with(prefix);
    key == "model_type" || !NON_SETTING_PREFIXES.iter().any(has_prefix)
}

/// Some builds write a switch as a boolean and others as a number, so both become `0` or `1`.
fn setting_text(value: &Value) -> String {
    let text = scalar_text(value);
    match text.as_str() {
        "false" => "0".into(),
        "true" => "1".into(),
        _ => text,
    }
}
