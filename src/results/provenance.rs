//! What was measured, with what, and where: `provenance.json`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Metric;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub format: u32,
    /// The version of `runner` that measured.
    pub runner: String,
    #[schemars(with = "String")]
    pub started: jiff::Timestamp,
    pub profile: Option<String>,
    pub host: Host,
    pub artifacts: Vec<Fingerprint>,
    pub inputs: Vec<Fingerprint>,
    pub metrics: Vec<Metric>,
}

/// A hashed artifact or input. One name has several where its path depends on the case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    pub name: String,
    pub path: String,
    pub sha256: String,
    pub bytes: u64,
}

/// What the host did not tell is null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub name: Option<String>,
    /// `linux` or `macos`.
    pub os: String,
    pub os_version: Option<String>,
    pub kernel: Option<String>,
    pub arch: String,
    pub cpu: Option<String>,
    /// Logical CPUs.
    pub cpus: Option<usize>,
    /// Physical cores.
    pub cores: Option<usize>,
    /// In bytes.
    pub memory: Option<u64>,
    pub power: Power,
    /// The load average over 1, 5 and 15 minutes.
    pub load: Option<[f64; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Power {
    Mains,
    Battery,
    /// The host lists no power supply, as is usual for servers and virtual machines.
    Unknown,
}

impl fmt::Display for Power {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
