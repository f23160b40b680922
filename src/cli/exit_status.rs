//! The exit codes, which are part of the public interface.

use std::process::ExitCode;

use crate::engine::ApplyAbort;

/// How a command ended. The number is the process's exit code.
#[derive(Clone, Copy)]
pub enum ExitStatus {
    /// Every gate passed, or there are no gates.
    Pass = 0,
    /// A gate, a run or the teardown failed.
    Fail = 1,
    /// The manifest or the usage is wrong, a requirement is missing, or another error occurred.
    Refused = 2,
    /// The results do not decide a gate.
    Inconclusive = 3,
    /// The host is busy, or a connection or a job was lost, so it is worth trying again later. This
    /// is `EX_TEMPFAIL` of sysexits.h.
    Deferred = 75,
    /// The user pressed Ctrl-C. Shells use the same code for a process that SIGINT has ended.
    Interrupted = 130,
}

impl From<&ApplyAbort> for ExitStatus {
    fn from(abort: &ApplyAbort) -> Self {
        match abort {
            ApplyAbort::InvalidManifest(_) | ApplyAbort::Error(_) => Self::Refused,
            ApplyAbort::Deferred(_) => Self::Deferred,
            ApplyAbort::Interrupted => Self::Interrupted,
            ApplyAbort::TeardownFailed(_) => Self::Fail,
        }
    }
}

impl From<ExitStatus> for ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status as u8)
    }
}
