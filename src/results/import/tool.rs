//! The tools whose output can be imported, and how their JSON is told apart.

use std::fmt;

use serde_json::Value;

use super::json_fields::fields;

/// The tools, and the one generic format, whose output can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BenchmarkTool {
    Criterion,
    Go,
    GoogleBenchmark,
    Hyperfine,
    JsonLines,
    LlamaBench,
}

impl BenchmarkTool {
    /// Whether the tool takes all of its samples in one process. Such samples are not independent,
    /// so confidence intervals that are computed from them are too narrow.
    pub fn samples_one_launch(self) -> bool {
        match self {
            Self::Criterion | Self::GoogleBenchmark | Self::LlamaBench => true,
            Self::Go | Self::Hyperfine | Self::JsonLines => false,
        }
    }
}

impl fmt::Display for BenchmarkTool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Criterion => "criterion",
            Self::Go => "Go",
            Self::GoogleBenchmark => "Google Benchmark",
            Self::Hyperfine => "hyperfine",
            Self::JsonLines => "JSON lines",
            Self::LlamaBench => "llama-bench",
        })
    }
}

/// Why a file's JSON is not read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum UnknownFormat {
    #[error("this is part of a runner's results; name their folder")]
    RunnerResults,
    #[error("it is from `go test -json`; leave out `-json`")]
    GoTestEvents,
    #[error("it is from {0}, whose files cannot be read; {CONVERSION_HINT}")]
    UnsupportedTool(&'static str),
    #[error(
        "it is the report of an unknown tool, since `{field}` is nested; {CONVERSION_HINT}, or use `--from jsonl` if it already is that"
    )]
    Nested { field: String },
}

const CONVERSION_HINT: &str = "convert it to JSON lines with one object for each run";

/// Tools that are not supported, each with a JSON pointer to something that only its records have.
const UNSUPPORTED_TOOLS: [(&str, &str); 4] = [
    ("BenchmarkDotNet", "/HostEnvironmentInfo"),
    ("JMH", "/primaryMetric/scoreUnit"),
    ("pytest-benchmark", "/benchmarks/0/stats"),
    ("pyperf", "/benchmarks/0/runs"),
];

/// Recognises a tool by the structure of a record. The name of a field is not enough, because a row
/// of JSON lines may well have a number that is called `results` or `comparisons`.
pub fn recognise(record: &Value) -> Result<Option<BenchmarkTool>, UnknownFormat> {
    let has = |pointer: &str| record.pointer(pointer).is_some();
    if has("/provenance/format") || record["comparisons"].is_array() {
        return Err(UnknownFormat::RunnerResults);
    }
    if has("/Action") && has("/Package") {
        return Err(UnknownFormat::GoTestEvents);
    }
    if let Some((tool, _)) = UNSUPPORTED_TOOLS.iter().find(|(_, pointer)| has(pointer)) {
        return Err(UnknownFormat::UnsupportedTool(tool));
    }

    let google_fields = ["real_time", "run_type", "error_occurred"];
    let is_google_field = |field: &&str| record["benchmarks"][0].get(field).is_some();
    let tool = if has("/results/0/times") || has("/results/0/measurements") {
        BenchmarkTool::Hyperfine
    } else if google_fields.iter().any(is_google_field)
        || (has("/context/num_cpus") && has("/benchmarks"))
    {
        BenchmarkTool::GoogleBenchmark
    } else if record["iters"].is_array() && record["times"].is_array() {
        BenchmarkTool::Criterion
    } else if has("/avg_ts") && has("/n_prompt") && has("/n_gen") {
        BenchmarkTool::LlamaBench
    } else {
        return Ok(None);
    };
    Ok(Some(tool))
}

/// A field that marks `record` as some tool's report, and not as one run. A report keeps its
/// measurements in lists, which JSON lines do not read, and has numbers about the host beside them.
/// `is_indented_object` says that the record is a whole document that is spread over several lines.
pub fn field_too_nested_for_a_row(record: &Value, is_indented_object: bool) -> Option<&String> {
    let (name, _) = fields(record)
        .find(|(_, value)| has_nested_list(value) || (is_indented_object && value.is_object()))?;
    Some(name)
}

/// Whether `value` is or contains a list of objects or of lists.
fn has_nested_list(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| item.is_object() || item.is_array()),
        Value::Object(object) => object.values().any(has_nested_list),
        _ => false,
    }
}
