//! The manifest keys that choose which output a step or a collector reads.

use schemars::JsonSchema;
use serde::Deserialize;

use super::dependency::Dependency;
use crate::process::Stream;
use crate::template::PathTemplate;

// Flattened into every step and collector that reads lines. With no key, it is the app's output.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct LogSource {
    /// The name of a service whose output is read instead of the app's.
    pub service: Option<String>,
    /// A log file to read instead of the app's output. It need not exist at the start, and may be
    /// rotated or truncated during the run.
    pub file: Option<PathTemplate>,
    /// Read only this output stream. By default, both stdout and stderr are read.
    pub stream: Option<Stream>,
}

/// `file` was given together with a key that only applies to the output of a process.
#[derive(Debug, thiserror::Error)]
pub enum LogSourceConflict {
    #[error("`file` and `service` cannot be used together")]
    FileAndService,
    #[error("`file` and `stream` cannot be used together")]
    FileAndStream,
}

impl LogSourceConflict {
    /// The key that the error message should point at.
    pub const KEY: &str = "file";
}

impl LogSource {
    pub fn check_config(&self) -> Result<(), LogSourceConflict> {
        if self.file.is_some() && self.service.is_some() {
            return Err(LogSourceConflict::FileAndService);
        }
        if self.file.is_some() && self.stream.is_some() {
            return Err(LogSourceConflict::FileAndStream);
        }
        Ok(())
    }

    pub fn dependency(&self) -> Dependency<'_> {
        match (&self.service, &self.file) {
            (Some(service), _) => Dependency::Service(service, self.stream),
            (None, Some(_)) => Dependency::Nothing,
            (None, None) => Dependency::Output(self.stream),
        }
    }
}
