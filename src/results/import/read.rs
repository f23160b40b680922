//! Reads another tool's file or folder.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::json_fields::fields;
use super::row::{Import, ImportedRow, UnreadableResult};
use super::tool::{BenchmarkTool, RecordLayout, detect_tool};
use super::{criterion, go, google_benchmark, hyperfine, json_lines, llama_bench};
use crate::results::{JsonScanner, ScannedText, regular_file};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// What the user has said about a file.
#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    /// The tool that wrote it. It is detected if this is `None`.
    pub tool: Option<BenchmarkTool>,
    /// The fields of JSON lines that are labels, even if they are numbers.
    pub case_keys: &'a [String],
}

/// It is an error if `path` has neither a measurement nor a failure.
pub fn read(path: &Path, options: ReadOptions) -> Result<Import> {
    let import = if path.is_dir() {
        read_folder(path, options)
    } else {
        read_file(path, options)
    };
    let import = import.with_context(|| format!("cannot use {}", path.display()))?;
    let has_result = |row: &ImportedRow| row.has_failed() || !row.values.is_empty();
    if import.rows.iter().any(has_result) {
        return Ok(import);
    }

    let path = path.display();
    if let Some(unreadable) = import.unreadable.first() {
        bail!("cannot use {path}: {unreadable}");
    }
    if import.tool == BenchmarkTool::JsonLines && import.measured_rows().next().is_some() {
        bail!("{path} holds no measurement; a number in quotes is a text");
    }
    bail!("{path} holds no measurement from {}", import.tool)
}

fn read_folder(path: &Path, options: ReadOptions) -> Result<Import> {
    match options.tool {
        None | Some(BenchmarkTool::Criterion) => criterion::read_folder(path),
        Some(tool) => bail!("it is a folder, and the results of {tool} are a file"),
    }
}

fn read_file(path: &Path, options: ReadOptions) -> Result<Import> {
    ensure!(
        path.metadata()?.len() <= MAX_FILE_BYTES,
        "it is larger than 256 MiB"
    );
    parse(
        &std::io::read_to_string(regular_file::open(path)?)?,
        options,
    )
}

/// Unless `options` name a tool, `text` is Go's output if it has a benchmark, and otherwise JSON.
fn parse(text: &str, options: ReadOptions) -> Result<Import> {
    ensure!(!text.trim().is_empty(), "it is empty");
    match options.tool {
        Some(BenchmarkTool::Go) => return go::parse(text),
        None if go::has_benchmark(text) => return go::parse(text),
        _ => {}
    }

    let scanned = JsonScanner::scan(text);
    let records = split_into_records(&scanned.documents);
    let objects: Vec<&Value> = records.iter().map(|record| record.json).collect();
    if objects.is_empty() {
        if let Some(error) = scanned.errors.first() {
            bail!("{error}");
        }
        match options.tool {
            Some(_) => bail!("it holds no JSON"),
            None => bail!(
                "it is not from hyperfine, llama-bench, Go, Google Benchmark or criterion, and holds no JSON"
            ),
        }
    }
    let tool = match options.tool {
        Some(tool) => tool,
        None => detect_tool(&objects, record_layout(&scanned))?,
    };
    let mut rows = Vec::new();
    for LocatedRecord { location, json } in records {
        rows.extend(record_rows(tool, json, options).context(location)?);
    }
    if tool == BenchmarkTool::JsonLines {
        json_lines::refuse_text_among_numbers(&rows)?;
    }
    Ok(Import {
        tool,
        rows,
        unreadable: unreadable_results(&scanned, &objects),
    })
}

fn record_rows(
    tool: BenchmarkTool,
    record: &Value,
    options: ReadOptions,
) -> Result<Vec<ImportedRow>> {
    match tool {
        BenchmarkTool::Hyperfine => hyperfine::rows(record),
        BenchmarkTool::GoogleBenchmark => google_benchmark::rows(record),
        BenchmarkTool::Criterion => criterion::rows(record, "benchmark"),
        BenchmarkTool::LlamaBench => llama_bench::rows(record),
        // Go's output is not JSON, so it has no records.
        BenchmarkTool::JsonLines | BenchmarkTool::Go => json_lines::rows(record, options.case_keys),
    }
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

fn record_layout(scanned: &ScannedText) -> RecordLayout {
    match scanned.documents.as_slice() {
        [(_, Value::Array(_))] => RecordLayout::OneArray,
        [_] if scanned.has_multiline_document => RecordLayout::OneIndentedObject,
        [_] => RecordLayout::OneLine,
        _ => RecordLayout::SeveralDocuments,
    }
}

/// The damaged documents, and the lines that are not JSON but have a field of the `records` in
/// them. Such a line is what is left of a record that was cut, or that a log line ran into.
fn unreadable_results(scanned: &ScannedText, records: &[&Value]) -> Vec<UnreadableResult> {
    let errors = scanned.errors.iter().cloned();
    let mut unreadable: Vec<_> = errors.map(UnreadableResult::Json).collect();

    let record_fields = records.iter().flat_map(|record| fields(record));
    let field_names: HashSet<&str> = record_fields.map(|(name, _)| name.as_str()).collect();
    for &(line, text) in &scanned.log_lines {
        if quoted_keys(text).any(|key| field_names.contains(key)) {
            unreadable.push(UnreadableResult::Line { line });
        }
    }
    unreadable
}

/// Each `KEY` in `text` that is written as `"KEY":`, or as `'KEY':` in the way that Python prints.
fn quoted_keys(text: &str) -> impl Iterator<Item = &str> {
    const QUOTES: [char; 2] = ['"', '\''];
    text.match_indices(':').filter_map(|(colon, _)| {
        let before_quote = text[..colon].trim_end().strip_suffix(QUOTES)?;
        before_quote.rsplit(QUOTES).next()
    })
}

#[cfg(test)]
mod tests {
    use super::super::pair::pair;
    use super::{ReadOptions, parse};

    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn no_file_panics(
            key in "results|benchmarks|iters|avg_ts|x_s",
            inner in r#"times|measurements|samples_ts|real_time|name|run_type|status"#,
            value in r#"1|-1e300|null|"é"|\[\]|\[0,"a"\]|\{\}|\[\{"a":\{"value":1\}\}\]"#,
            go in "((Benchmark[A-Z]?|--- FAIL: Benchmark|Unit|é:|FAIL)( +[-0-9.e]{0,4}|\t| ns/op| MB/s| NaN| a=b){0,6}\n?){1,3}",
        ) {
            let json = format!(
                r#"{{"{key}": [{{"{inner}": {value}}}], "times": {value}, "{inner}": {value}}}"#
            );
            for text in [json, go] {
                let options = ReadOptions::default();
                if let (Ok(old), Ok(new)) = (parse(&text, options), parse(&text, options)) {
                    pair(old, new, &[]).unwrap();
                }
            }
        }
    }
}
