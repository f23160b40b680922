//! How a process ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::signal::Signal;

/// An exit status that, unlike the standard library's, can be sent to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcessExit {
    /// The process exited with this code.
    Code(i32),
    /// The signal with this number killed the process.
    Signal(i32),
}

impl ProcessExit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    pub fn is_by_signal(self, signal: Signal) -> bool {
        self == Self::Signal(signal.0)
    }
}

impl From<ExitStatus> for ProcessExit {
    fn from(status: ExitStatus) -> Self {
        match status.signal() {
            Some(signal) => Self::Signal(signal),
            None => Self::Code(status.code().unwrap_or_default()),
        }
    }
}

impl fmt::Display for ProcessExit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was killed by {}", Signal(signal)),
        }
    }
}
