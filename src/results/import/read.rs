//! Reads another tool's file or folder, and detects which tool wrote it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::row::{BenchmarkTool, Import, ImportedRow};
use super::{criterion, go, google_benchmark, hyperfine, json_lines, llama_bench};
use crate::results::JsonScanner;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Reads `path`. In JSON lines, the fields in `case_keys` are labels even if they are numbers.
pub fn read(path: &Path, case_keys: &[String]) -> Result<Import> {
    let import = if path.is_dir() {
        criterion::read_folder(path)
    } else {
        read_file(path, case_keys)
    };
    let import = import.with_context(|| format!("cannot use {}", path.display()))?;
    ensure!(
        import.rows.iter().any(|row| !row.values.is_empty()),
        "{} holds no measurement; a number in quotes is a text",
        path.display()
    );
    Ok(import)
}

fn read_file(path: &Path, case_keys: &[String]) -> Result<Import> {
    ensure!(
        path.metadata()?.len() <= MAX_FILE_BYTES,
        "it is larger than 256 MiB"
    );
    parse(&std::fs::read_to_string(path)?, case_keys)
}

/// Parses `text` as Go's benchmark output if it has a benchmark line, and otherwise as JSON.
fn parse(text: &str, case_keys: &[String]) -> Result<Import> {
    let go_rows = go::rows(text)?;
    if !go_rows.is_empty() {
        return Ok(Import {
            tool: BenchmarkTool::Go,
            rows: go_rows,
        });
    }

    let documents = JsonScanner::parse_all(text)?;
    let records = split_into_records(&documents);
    let Some(first) = records.first() else {
        bail!(
            "it is not from hyperfine, llama-bench, Go, Google Benchmark or criterion, and holds no JSON"
        );
    };
    let tool = detect_tool(first.json)?;
    let mut rows = Vec::new();
    for LocatedRecord { location, json } in records {
        let record_rows = match tool {
            BenchmarkTool::Hyperfine => hyperfine::rows(json),
            BenchmarkTool::GoogleBenchmark => google_benchmark::rows(json),
            BenchmarkTool::Criterion => criterion::rows(json, "benchmark"),
            BenchmarkTool::LlamaBench => llama_bench::rows(json),
            // Go's output is not JSON, so `detect_tool` never answers `Go`.
            BenchmarkTool::JsonLines | BenchmarkTool::Go => json_lines::rows(json, case_keys),
        };
        rows.extend(record_rows.context(location)?);
    }
    refuse_text_among_numbers(&rows)?;
    Ok(Import { tool, rows })
}

/// A JSON document, or one item of a document that is an array.
struct LocatedRecord<'a> {
    /// Where the record is in the file, for error messages.
    location: String,
    json: &'a Value,
}

/// `documents` are the file's JSON documents, each with the number of its first line.
fn split_into_records(documents: &[(usize, Value)]) -> Vec<LocatedRecord<'_>> {
    let mut records = Vec::new();
    for (line, document) in documents {
        let Value::Array(items) = document else {
            records.push(LocatedRecord {
                location: format!("line {line}"),
                json: document,
            });
            continue;
        };
        for (item, number) in items.iter().zip(1..) {
            records.push(LocatedRecord {
                location: format!("item {number} from line {line}"),
                json: item,
            });
        }
    }
    records
}

/// Recognises a tool by the fields of the first record in its file.
fn detect_tool(record: &Value) -> Result<BenchmarkTool> {
    let has = |key: &str| record.get(key).is_some();
    if has("comparisons") || has("provenance") {
        bail!("this is part of a runner's results; name their folder");
    }
    Ok(if has("results") {
        BenchmarkTool::Hyperfine
    } else if has("benchmarks") {
        BenchmarkTool::GoogleBenchmark
    } else if has("iters") && has("times") {
        BenchmarkTool::Criterion
    } else if has("avg_ts") {
        BenchmarkTool::LlamaBench
    } else {
        BenchmarkTool::JsonLines
    })
}

/// Fails if a field is a number in some rows and a text, such as `"n/a"`, in another. The text
/// would be a label, so its row would become a case of its own and drop out of the comparison.
fn refuse_text_among_numbers(rows: &[ImportedRow]) -> Result<()> {
    let metric_names: HashSet<&String> = rows
        .iter()
        .flat_map(|row| &row.values)
        .map(|value| &value.metric.name)
        .collect();
    for (row, number) in rows.iter().zip(1..) {
        for (name, text) in &row.labels {
            ensure!(
                !metric_names.contains(name),
                "row {number}: `{name}` is the text `{text}`, and a number in other rows; null is for a missing number"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::pair::pair;
    use super::parse;

    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn no_file_panics(
            key in "results|benchmarks|iters|avg_ts|x_s",
            inner in r#"times|measurements|samples_ts|real_time|name|run_type"#,
            value in r#"1|-1e300|null|"é"|\[\]|\[0,"a"\]|\{\}|\[\{"a":\{"value":1\}\}\]"#,
            go in "Benchmark[A-Z]?( +[-0-9.e]{0,4}| ns/op| MB/s| NaN){0,6}",
        ) {
            let json = format!(
                r#"{{"{key}": [{{"{inner}": {value}}}], "times": {value}, "{inner}": {value}}}"#
            );
            for text in [json, go] {
                if let Ok(import) = parse(&text, &[]) {
                    pair(&import, &import, &[]).unwrap();
                }
            }
        }
    }
}
