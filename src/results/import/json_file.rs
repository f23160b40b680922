//! Reads a file of JSON documents and log lines, whichever tool wrote it.
//!
//! The file is scanned twice, so that only one document is in memory at a time: first to find out
//! which tool wrote it, and then for its rows.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::json_fields::fields;
use super::limited_rows::{ImportLimit, LimitedRows, MAX_NAMES, MAX_RESULTS};
use super::repeated_reports::SeenReports;
use super::row::{Import, UnreadableResult};
use super::tool::{BenchmarkTool, UnknownFormat, field_too_nested_for_a_row, recognise};
use super::{
    benchmark_dotnet, criterion, google_benchmark, hyperfine, jmh, json_lines, llama_bench,
    pytest_benchmark, vitest,
};
use crate::results::{JsonScanError, JsonScanner, ScannedPart, quoted_keys};

const MAX_VALUES_PER_DOCUMENT: usize = 1_000_000;

/// The tool is detected if `given_tool` is `None`. `case_keys` are the fields of JSON lines that
/// are labels, even if they are numbers.
pub fn parse(
    text: &str,
    given_tool: Option<BenchmarkTool>,
    case_keys: &[String],
    seen_reports: &mut SeenReports,
) -> Result<Import> {
    let text = &*pytest_benchmark::without_round_times(text);
    let overview = FileOverview::of(text)?;
    if overview.records == 0 {
        match (overview.first_error, given_tool) {
            (Some(error), _) => bail!(error),
            (None, _) if overview.documents > 0 => bail!("its list of results is empty"),
            (None, Some(_)) => bail!("it holds no JSON"),
            (None, None) => {
                bail!("it holds neither JSON nor a result of `go test -bench` or `cargo bench`")
            }
        }
    }
    let tool = match given_tool {
        Some(tool) => tool,
        None => overview.detected_tool()?,
    };

    let mut rows = LimitedRows::default();
    JsonScanner::scan(text, Some(MAX_VALUES_PER_DOCUMENT), |part| {
        match part {
            ScannedPart::Document { line, json, .. } => {
                let earlier_rows = rows.row_count();
                for (record, number) in records(&json).iter().zip(1..) {
                    add_rows(tool, record, case_keys, &mut rows)
                        .with_context(|| record_location(&json, line, number))?;
                }
                if tool.has_row_per_launch() {
                    if rows.row_count() == earlier_rows {
                        rows.add_unreadable(UnreadableResult::EmptyReport { line })?;
                    } else {
                        seen_reports.add(tool, &json, line)?;
                    }
                }
            }
            // Such a line is what is left of a record that was cut, or that a log line ran into.
            ScannedPart::LogLine { line, text } => {
                if quoted_keys(text).any(|key| overview.field_names.contains(key)) {
                    rows.add_unreadable(UnreadableResult::Line { line })?;
                }
            }
            ScannedPart::Unreadable(error) => rows.add_unreadable(UnreadableResult::Json(error))?,
        }
        anyhow::Ok(())
    })?;
    let import = rows.into_import(tool);
    if tool == BenchmarkTool::JsonLines {
        json_lines::refuse_text_among_numbers(&import.rows)?;
    }
    Ok(import)
}

/// What the first scan of a file finds.
#[derive(Default)]
struct FileOverview {
    documents: usize,
    records: usize,
    /// The names of the records' top-level fields.
    field_names: HashSet<String>,
    /// The tool of the first record that has the structure of one.
    recognised: Option<Result<BenchmarkTool, UnknownFormat>>,
    /// A field that marks the first document as the report of some tool, if it is the only one.
    nested_field: Option<String>,
    first_error: Option<JsonScanError>,
}

impl FileOverview {
    fn of(text: &str) -> Result<Self> {
        let mut overview = Self::default();
        JsonScanner::scan(text, Some(MAX_VALUES_PER_DOCUMENT), |part| {
            match part {
                ScannedPart::Document {
                    json, is_multiline, ..
                } => overview.add_document(&json, is_multiline)?,
                ScannedPart::LogLine { .. } => {}
                ScannedPart::Unreadable(error @ JsonScanError::TooLarge { .. }) => bail!(error),
                ScannedPart::Unreadable(error) => {
                    overview.first_error.get_or_insert(error);
                }
            }
            Ok(())
        })?;
        Ok(overview)
    }

    fn add_document(&mut self, document: &Value, is_multiline: bool) -> Result<()> {
        self.documents += 1;
        let is_indented_object = is_multiline && !document.is_array();
        for record in records(document) {
            self.records += 1;
            if self.recognised.is_none() {
                self.recognised = recognise(record).transpose();
            }
            if self.documents == 1 && self.nested_field.is_none() {
                self.nested_field = field_too_nested_for_a_row(record, is_indented_object).cloned();
            }
            for (name, _) in fields(record) {
                if !self.field_names.contains(name) {
                    self.field_names.insert(name.clone());
                }
            }
        }
        ensure!(self.records <= MAX_RESULTS, ImportLimit::Results);
        ensure!(self.field_names.len() <= MAX_NAMES, ImportLimit::Names);
        Ok(())
    }

    fn detected_tool(&self) -> Result<BenchmarkTool, UnknownFormat> {
        if let Some(recognised) = &self.recognised {
            return recognised.clone();
        }
        match self.nested_field.clone() {
            Some(field) if self.documents == 1 => Err(UnknownFormat::Nested { field }),
            _ => Ok(BenchmarkTool::JsonLines),
        }
    }
}

/// The items of a document that is an array, and otherwise the document itself.
fn records(document: &Value) -> &[Value] {
    match document {
        Value::Array(items) => items,
        _ => std::slice::from_ref(document),
    }
}

/// Where the record with this `number` is, for an error message. `document` starts on `line`.
fn record_location(document: &Value, line: usize, number: usize) -> String {
    if document.is_array() {
        format!("item {number} from line {line}")
    } else {
        format!("line {line}")
    }
}

fn add_rows(
    tool: BenchmarkTool,
    record: &Value,
    case_keys: &[String],
    rows: &mut LimitedRows,
) -> Result<()> {
    match tool {
        BenchmarkTool::Hyperfine => hyperfine::add_rows(record, rows),
        BenchmarkTool::GoogleBenchmark => google_benchmark::add_rows(record, rows),
        BenchmarkTool::Criterion => criterion::add_rows(record, "benchmark", rows),
        BenchmarkTool::LlamaBench => llama_bench::add_rows(record, rows),
        BenchmarkTool::BenchmarkDotNet => benchmark_dotnet::add_rows(record, rows),
        BenchmarkTool::Jmh => jmh::add_rows(record, rows),
        BenchmarkTool::PytestBenchmark => pytest_benchmark::add_rows(record, rows),
        BenchmarkTool::Vitest => vitest::add_rows(record, rows),
        // The output of Go and of cargo is not JSON, so it has no records.
        BenchmarkTool::JsonLines | BenchmarkTool::Go | BenchmarkTool::CargoBench => {
            Ok(rows.add(json_lines::row(record, case_keys)?)?)
        }
    }
}
