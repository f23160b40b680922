//! The reasons why a metric of the `json` collector can have no value.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::collect::json_path::NonNumericValue;
use crate::results::JsonScanError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum JsonAbsence {
    #[error("no JSON was found")]
    NoJson,
    /// The JSON scanner could not parse part of the output.
    #[error("{0}")]
    InvalidJson(JsonScanError),
    #[error("{} does not exist", .0.display())]
    FileMissing(PathBuf),
    #[error("{} was not written during this run", .0.display())]
    FileUnchanged(PathBuf),
    #[error("cannot read {}: {error}", .path.display())]
    UnreadableFile {
        path: PathBuf,
        error: Arc<io::Error>,
    },
    /// The JSON scanner could not parse part of the file.
    #[error("{}: {error}", .path.display())]
    InvalidFile { path: PathBuf, error: JsonScanError },
    #[error(transparent)]
    NonNumeric(#[from] NonNumericValue),
    #[error("no row had `{path}`")]
    NoRow { path: String },
    #[error("no row that matches `where` had `{path}`")]
    NoMatchingRow { path: String },
    #[error("a row has no `{key_path}`")]
    RowWithoutKey { key_path: String },
    #[error("the keys `{first}` and `{second}` would produce the same metric name")]
    KeysCollide { first: String, second: String },
    #[error("there were more than {limit} keys")]
    TooManyKeys { limit: usize },
}

/// Why a row gave no number although it should have. The other rows then give a partial value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LostRow {
    #[error("a row reports a failure with `{field}`: {value}")]
    Failed { field: String, value: String },
    #[error("a row is damaged: {0}")]
    Damaged(String),
}
