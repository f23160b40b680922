//! Signals by name, and how a process ended.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub(super) i32);

impl Signal {
    pub const TERM: Self = Self(libc::SIGTERM);
    pub const INT: Self = Self(libc::SIGINT);
    pub const HUP: Self = Self(libc::SIGHUP);
    pub const USR1: Self = Self(libc::SIGUSR1);
    pub const CHLD: Self = Self(libc::SIGCHLD);
    pub const KILL: Self = Self(libc::SIGKILL);
    pub const STOP: Self = Self(libc::SIGSTOP);
    pub const CONT: Self = Self(libc::SIGCONT);

    fn name(self) -> Option<&'static str> {
        signal_hook::low_level::signal_name(self.0)
    }
}

impl FromStr for Signal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wanted = format!(
            "SIG{}",
            text.trim().to_uppercase().trim_start_matches("SIG")
        );
        let found = (1..32)
            .map(Self)
            .find(|signal| signal.name() == Some(&wanted));
        found.ok_or_else(|| {
            format!(
                "`{text}` is not a signal; the usual ones are TERM, INT, HUP, USR1, USR2 and KILL"
            )
        })
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "signal {}", self.0),
        }
    }
}

impl Serialize for Signal {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

crate::units::manifest_string!(Signal, "Signal", {
    "type": "string",
    "description": "The name of a signal, with or without SIG.",
    "examples": ["TERM", "INT", "USR1"]
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcessExit {
    Code(i32),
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

impl From<std::process::ExitStatus> for ProcessExit {
    fn from(status: std::process::ExitStatus) -> Self {
        use std::os::unix::process::ExitStatusExt;
        status.signal().map_or_else(
            || Self::Code(status.code().unwrap_or_default()),
            Self::Signal,
        )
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

/// Whether we were started under `nohup`.
pub fn ignores_hangup() -> bool {
    // SAFETY: `sigaction` is plain data, for which all zeroes is a valid value.
    let mut present: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: without a new action the call changes nothing, and only writes to the live value that it is given.
    unsafe { libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut present) };
    present.sa_sigaction == libc::SIG_IGN
}
