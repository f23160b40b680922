//! Unix signals, and their names in manifests and messages.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::Serialize;

/// The numbers of all signals other than the real-time ones.
pub(super) const STANDARD_SIGNALS: Range<i32> = 1..32;

/// A signal, held as its number on this system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub(super) i32);

/// Text that is not the name of a signal.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a signal name; common ones are TERM, INT, HUP, USR1, USR2 and KILL")]
pub struct UnknownSignal(String);

impl Signal {
    pub const TERM: Self = Self(libc::SIGTERM);
    pub const INT: Self = Self(libc::SIGINT);
    pub const HUP: Self = Self(libc::SIGHUP);
    pub const USR1: Self = Self(libc::SIGUSR1);
    pub const CHLD: Self = Self(libc::SIGCHLD);
    pub const KILL: Self = Self(libc::SIGKILL);
    pub const STOP: Self = Self(libc::SIGSTOP);
    pub const CONT: Self = Self(libc::SIGCONT);

    /// The full name, such as `SIGTERM`.
    fn name(self) -> Option<&'static str> {
        signal_hook::low_level::signal_name(self.0)
    }

    pub(super) fn to_rustix(self) -> Option<rustix::process::Signal> {
        rustix::process::Signal::from_named_raw(self.0)
    }
}

impl FromStr for Signal {
    type Err = UnknownSignal;

    /// Looks a signal up by its name, in any case and with or without `SIG`: `term` or `SIGTERM`.
    fn from_str(text: &str) -> Result<Self, UnknownSignal> {
        let uppercase = text.trim().to_uppercase();
        let full_name = format!("SIG{}", uppercase.trim_start_matches("SIG"));
        STANDARD_SIGNALS
            .map(Self)
            .find(|signal| signal.name() == Some(&full_name))
            .ok_or_else(|| UnknownSignal(text.to_owned()))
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
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

crate::units::manifest_string!(Signal, "Signal", {
    "type": "string",
    "description": "The name of a signal, with or without SIG.",
    "examples": ["TERM", "INT", "USR1"]
});
