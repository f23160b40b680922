//! The common form into which every tool's output is parsed.

use std::fmt;

use indexmap::IndexMap;

use crate::results::Metric;

/// The label that holds the name of a benchmark.
pub const CASE_LABEL: &str = "case";

/// The contents of one file, or of one of criterion's folders.
pub struct Import {
    pub tool: BenchmarkTool,
    pub rows: Vec<ImportedRow>,
}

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

/// One sample of one benchmark. It becomes one run.
#[derive(Clone, Default)]
pub struct ImportedRow {
    /// What was run and where, such as the benchmark's name, its settings and the CPU.
    pub labels: IndexMap<String, String>,
    pub values: Vec<ImportedValue>,
    /// Why the sample failed, if the tool says that it did.
    pub failure: Option<String>,
}

impl ImportedRow {
    /// An empty row of the benchmark `name`.
    pub fn named(name: &str) -> Self {
        Self {
            labels: [(CASE_LABEL.into(), name.into())].into(),
            ..Self::default()
        }
    }
}

/// One number of a row, with the metric that it is a value of.
#[derive(Clone)]
pub struct ImportedValue {
    pub metric: Metric,
    /// The value in the metric's base unit.
    pub value: f64,
    /// Whether `metric.better` was guessed from the metric's name.
    pub direction_is_guessed: bool,
}

impl ImportedValue {
    /// A value of a metric whose direction the tool's format defines.
    pub fn new(metric: Metric, value: f64) -> Self {
        Self {
            metric,
            value,
            direction_is_guessed: false,
        }
    }
}
