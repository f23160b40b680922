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
    #[error("there can be {MAX_GROUPS} groups at most")]
    TooManyGroups,

    // The `log` collector.
    #[error("the pattern has no group to capture a number with, so it would only count lines")]
    UnitWithoutCaptureGroup,

    // The `latency` collector.
    #[error(
        "these stamps count from the program's start, so they cannot be compared with the time of \
         a step"
    )]
    RelativeTimestampsWithStep,

    // The `json` collector.
    #[error("the metric `{0}` needs a `path`")]
    MetricWithoutPath(String),
    #[error("give either `path` or `metrics`")]
    NeedsEitherPathOrMetrics,

    // The `command` collector.
    #[error("`pattern` and `path` do not go together")]
    PatternWithPath,
    #[error("the pattern has no group to capture a number with")]
    NoCaptureGroup,
    #[error("a counter needs more than one reading")]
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
