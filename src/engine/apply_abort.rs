//! Why an `apply` ends before all its planned runs have taken place.

use serde::{Deserialize, Serialize};

use crate::manifest::InvalidManifest;
use crate::template::secret;

/// The error of an operation that stopped because the user asked, as with Ctrl-C.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// Why not every planned run took place. The runs that did finish are stored.
///
/// The reasons are already in words, because a remote `apply` sends them to another machine.
#[derive(Serialize, Deserialize)]
pub enum ApplyAbort {
    Interrupted,
    /// The host is busy, so it is worth trying again later.
    Deferred(String),
    /// Production may not have been restored.
    TeardownFailed(String),
    /// The manifest does not suit this host. The text is its errors, each underlined in the
    /// manifest.
    #[serde(rename = "Broke")]
    InvalidManifest(String),
    /// Any other error, such as a full disk.
    Error(String),
}

impl ApplyAbort {
    /// Removes secrets from the reason, before it is stored or sent to a machine that may not know
    /// them.
    pub fn redacted(mut self) -> Self {
        match &mut self {
            Self::Interrupted => {}
            Self::Deferred(reason)
            | Self::TeardownFailed(reason)
            | Self::InvalidManifest(reason)
            | Self::Error(reason) => secret::redact_in_place(reason),
        }
        self
    }
}

impl From<anyhow::Error> for ApplyAbort {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Interrupted>() {
            return Self::Interrupted;
        }
        match error.downcast_ref::<InvalidManifest>() {
            Some(invalid) => Self::InvalidManifest(invalid.to_string()),
            None => Self::Error(format!("{error:#}")),
        }
    }
}
