//! The errors of collectors that fail a run.
//!
//! A problem that only makes a reading absent is not one of these. Each kind has its own enum for
//! such reasons.

use super::number::CaptureError;
use super::timestamp::TimestampError;
use super::timestamped::MAX_VALUES;
use crate::step::{InvalidRequest, LogStreamError};
use crate::template::TemplateError;

/// Why a collector could not be started.
#[derive(Debug, thiserror::Error)]
pub enum CollectorStartError {
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error(transparent)]
    LogStream(#[from] LogStreamError),
    #[error(transparent)]
    Request(#[from] InvalidRequest),
    #[error("there is no app to measure")]
    NoApp,
}

/// Why a collector that reads output could not report on a window.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CollectorReportError {
    #[error(transparent)]
    UnreadableNumber(#[from] CaptureError),
    #[error("{error}, in the line: {line}")]
    UnusableTimestamp { error: TimestampError, line: String },
    #[error("too many lines matched to keep their values (the limit is {MAX_VALUES})")]
    TooManyLines,
    #[error("there were more than {MAX_VALUES} start events")]
    TooManyStarts,
    #[error("there were more than {MAX_VALUES} values")]
    TooManyValues,
}
