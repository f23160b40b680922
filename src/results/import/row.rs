//! The common form into which every tool's output is parsed.

use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::Value;

use super::tool::BenchmarkTool;
use crate::results::{Case, JsonScanError, Metric, Reading};

/// The label that holds the name of a benchmark.
pub const CASE_LABEL: &str = "case";

/// The contents of one file or folder.
pub struct Import {
    pub tool: BenchmarkTool,
    pub rows: Vec<ImportedRow>,
    pub unreadable: Vec<UnreadableResult>,
}

impl Import {
    /// The rows that neither failed nor were skipped.
    pub fn measured_rows(&self) -> impl Iterator<Item = &ImportedRow> {
        self.rows.iter().filter(|row| row.is_measured())
    }

    /// Makes each message with a line number name `file` too, which a folder of files needs.
    pub fn add_file_to_line_numbers(&mut self, file: &str) {
        for result in &mut self.unreadable {
            *result = UnreadableResult::InFile {
                file: file.into(),
                result: Box::new(result.clone()),
            };
        }
        for row in &mut self.rows {
            if let RowStatus::Failed(remark @ RowRemark::Line { .. }) = &mut row.status {
                *remark = RowRemark::InFile {
                    file: file.into(),
                    remark: Box::new(remark.clone()),
                };
            }
        }
    }
}

/// A part of a file that was meant to be a result, but gave no row.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum UnreadableResult {
    #[error(transparent)]
    Json(JsonScanError),
    #[error("line {line} has a result that is damaged or incomplete")]
    Line { line: usize },
    #[error("the benchmarks that start on line {line} do not finish")]
    Unfinished { line: usize },
    #[error("the report that starts on line {line} has no benchmark")]
    EmptyReport { line: usize },
    #[error("in {file}, {result}")]
    InFile { file: String, result: Box<Self> },
}

/// One sample of one benchmark. It becomes one run.
#[derive(Clone, Default)]
pub struct ImportedRow {
    /// What was run and where, such as the benchmark's name, its settings and the CPU.
    pub labels: IndexMap<String, String>,
    pub values: Vec<ImportedValue>,
    pub status: RowStatus,
    /// Whether the same report has an earlier launch of this benchmark, as with JMH's forks.
    pub is_further_launch: bool,
    /// The parameters with which hyperfine made this command. The name already has their values.
    pub parameters: Option<Rc<Case>>,
}

impl ImportedRow {
    /// An empty row of the benchmark `name`.
    pub fn named(name: &str) -> Self {
        Self {
            labels: [(CASE_LABEL.into(), name.into())].into(),
            ..Self::default()
        }
    }

    /// Adds a label if `value` is a text that is not empty.
    pub fn add_label(&mut self, name: &str, value: &Value) {
        if let Some(text) = value.as_str()
            && !text.is_empty()
        {
            self.labels.insert(name.into(), text.into());
        }
    }

    pub fn is_measured(&self) -> bool {
        matches!(self.status, RowStatus::Measured)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, RowStatus::Failed(_))
    }
}

/// What the tool says about a sample.
#[derive(Clone, Default)]
pub enum RowStatus {
    #[default]
    Measured,
    Failed(RowRemark),
    Skipped(RowRemark),
}

/// How a file says that a sample failed or was skipped.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RowRemark {
    /// The tool's own words.
    #[error("{0}")]
    Message(String),
    #[error("`{name}` is {value}")]
    Field { name: String, value: String },
    #[error("its exit code was {0}")]
    ExitCode(f64),
    #[error("it has no exit code, as when a signal ends a command")]
    NoExitCode,
    #[error("`{0}` is not a finite number")]
    NotFinite(&'static str),
    #[error("{marker} on line {line}")]
    Line { marker: &'static str, line: usize },
    #[error("{remark} of {file}")]
    InFile { file: String, remark: Box<Self> },
    #[error("the report lists the benchmark without a result, as it does after an error")]
    NoResult,
    #[error("the report has results of only {finished} of its {planned} launches")]
    UnfinishedLaunches { finished: usize, planned: usize },
    #[error("the fork has results of only {finished} of its {planned} iterations")]
    UnfinishedIterations { finished: usize, planned: usize },
    #[error("the benchmark is in only {present} of {expected} reports")]
    MissingFromReports { present: usize, expected: usize },
}

/// One number of a row, with the metric that it is a value of.
#[derive(Clone)]
pub struct ImportedValue {
    pub metric: Rc<Metric>,
    /// The value in the metric's base unit.
    pub reading: Reading,
    /// Whether `metric.better` was guessed from the metric's name.
    pub direction_is_guessed: bool,
}

impl ImportedValue {
    /// A value of a metric whose direction the tool's format defines.
    pub fn new(metric: Metric, value: f64) -> Self {
        Self {
            metric: Rc::new(metric),
            reading: Reading::Exact(value),
            direction_is_guessed: false,
        }
    }

    /// The time of one iteration. Nothing takes no time, so 0 means that nothing was measured.
    pub fn iteration_time(metric: Metric, seconds: f64) -> Self {
        if seconds <= 0.0 {
            return Self::absent(metric, MissingValue::ZeroTime);
        }
        Self::new(metric, seconds)
    }

    /// A metric that the tool's format has, but for which this row has no usable value.
    pub fn absent(metric: Metric, reason: MissingValue) -> Self {
        Self {
            metric: Rc::new(metric),
            reading: Reading::absent(reason),
            direction_is_guessed: false,
        }
    }
}

/// Why a row has no usable value for a metric.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum MissingValue {
    #[error(
        "hyperfine 1 reports the highest peak of all the commands that it has run so far, and not that of one run"
    )]
    CumulativePeak,
    #[error("hyperfine reports a peak of 0, which is no measurement")]
    ZeroPeak,
    #[error("the file has only aggregates of this benchmark, such as its mean")]
    AggregatesOnly,
    #[error("the reported time is not above 0, so nothing was measured")]
    ZeroTime,
    #[error("the report has no number for it")]
    NoNumber,
}
