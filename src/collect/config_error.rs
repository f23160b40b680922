//! Mistakes in a collector's keys that the schema cannot detect.

use crate::process::accounting::MAX_GROUPS;
use crate::step::LogSourceConflict;

#[derive(Debug, thiserror::Error)]
pub enum CollectorConfigError {
    #[error(transparent)]
    LogSource(#[from] LogSourceConflict),

    // The `process` collector.
    #[error("the group `{0}` needs `name` or `cmdline`")]
    EmptyGroup(String),
    #[error("at most {MAX_GROUPS} groups are allowed")]
    TooManyGroups,

    // The `log` collector.
    #[error("the pattern has no capture group for a number, so it would only count lines")]
    UnitWithoutCaptureGroup,

    // The `latency` collector.
    #[error(
        "these timestamps are relative to the program's start, so they cannot be compared with the time of \
         a step"
    )]
    RelativeTimestampsWithStep,

    // The `json` collector.
    #[error("the metric `{0}` needs a `path`")]
    MetricWithoutPath(String),
    #[error("give either `path` or `metrics`")]
    NeedsEitherPathOrMetrics,

    // The `command` collector.
    #[error("`pattern` and `path` cannot be used together")]
    PatternWithPath,
    #[error("the pattern has no capture group for a number")]
    NoCaptureGroup,
    #[error("a counter needs more than one reading, so it cannot be read only at the end")]
    CounterReadOnce,

    // The `prometheus` collector.
    #[error("the metric `{0}` needs the `name` of a series")]
    MetricWithoutSeriesName(String),
    #[error("give either `name` or `metrics`")]
    NeedsEitherNameOrMetrics,
}

impl CollectorConfigError {
    /// The key of the collector's table that the error message should point at.
    pub fn key(&self) -> &'static str {
        match self {
            Self::LogSource(_) => LogSourceConflict::KEY,
            Self::EmptyGroup(_) | Self::TooManyGroups => "groups",
            Self::UnitWithoutCaptureGroup => "pattern",
            Self::RelativeTimestampsWithStep => "timestamp",
            Self::MetricWithoutPath(_) | Self::MetricWithoutSeriesName(_) => "metrics",
            Self::NeedsEitherPathOrMetrics
            | Self::PatternWithPath
            | Self::NoCaptureGroup
            | Self::CounterReadOnce
            | Self::NeedsEitherNameOrMetrics => "kind",
        }
    }
}
