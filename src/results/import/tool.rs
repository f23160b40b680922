//! The tools whose output can be imported, and how their JSON is told apart.

use std::fmt;

use serde_json::Value;

use super::json_fields::fields;

/// The tools, and the one generic format, whose output can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BenchmarkTool {
    BenchmarkDotNet,
    /// The text that `cargo bench` prints, from libtest or from criterion.
    CargoBench,
    /// criterion's files of samples.
    Criterion,
    Go,
    GoogleBenchmark,
    Hyperfine,
    Jmh,
    JsonLines,
    LlamaBench,
    PytestBenchmark,
    Vitest,
}

impl BenchmarkTool {
    /// Whether the tool takes all of its samples in one process. Such samples are not independent,
    /// so confidence intervals that are computed from them are too narrow.
    pub fn samples_one_launch(self) -> bool {
        matches!(
            self,
            Self::Criterion | Self::GoogleBenchmark | Self::LlamaBench
        )
    }

    /// Whether all the iterations of one process are reduced to one row. A side may then consist of
    /// several reports, each of which adds launches.
    pub fn has_row_per_launch(self) -> bool {
        matches!(
            self,
            Self::BenchmarkDotNet
                | Self::CargoBench
                | Self::Jmh
                | Self::PytestBenchmark
                | Self::Vitest
        )
    }
}

impl fmt::Display for BenchmarkTool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::BenchmarkDotNet => "BenchmarkDotNet",
            Self::CargoBench => "cargo bench",
            Self::Criterion => "criterion",
            Self::Go => "Go",
            Self::GoogleBenchmark => "Google Benchmark",
            Self::Hyperfine => "hyperfine",
            Self::Jmh => "JMH",
            Self::JsonLines => "JSON lines",
            Self::LlamaBench => "llama-bench",
            Self::PytestBenchmark => "pytest-benchmark",
            Self::Vitest => "Vitest",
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
    if has("/benchmarks/0/runs") {
        return Err(UnknownFormat::UnsupportedTool("pyperf"));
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
    } else if has("/HostEnvironmentInfo") {
        BenchmarkTool::BenchmarkDotNet
    } else if has("/primaryMetric/scoreUnit") {
        BenchmarkTool::Jmh
    } else if has("/benchmarks/0/stats") || (has("/machine_info") && has("/benchmarks")) {
        BenchmarkTool::PytestBenchmark
    } else if (has("/files/0/filepath") && has("/files/0/groups"))
        || (has("/numTotalTestSuites") && has("/testResults"))
    {
        BenchmarkTool::Vitest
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
