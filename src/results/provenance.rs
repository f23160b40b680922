//! What was measured, with what, and where: `provenance.json`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Case, Metric};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub format: u32,
    /// The version of `runner` that measured.
    pub runner: String,
    /// Null for another tool's figures, as is `host`.
    #[schemars(with = "Option<String>")]
    pub started: Option<jiff::Timestamp>,
    /// What names these results in a history.
    pub commit: Option<String>,
    pub profile: Option<String>,
    pub host: Option<Host>,
    /// Under Slurm, the node that ran each case. `host` is then the first of them.
    #[serde(default)]
    pub nodes: Vec<(Case, Host)>,
    pub artifacts: Vec<Fingerprint>,
    pub inputs: Vec<Fingerprint>,
    pub metrics: Vec<Metric>,
}

impl Provenance {
    /// The commit, or else the time.
    pub fn label(&self) -> String {
        let time = || Some(self.started?.strftime("%Y-%m-%d %H:%M:%S").to_string());
        self.commit.clone().or_else(time).unwrap_or_default()
    }

    pub fn host_name(&self) -> &str {
        self.host
            .as_ref()
            .and_then(|host| host.name.as_deref())
            .unwrap_or("unnamed")
    }
}

impl Host {
    /// Results can be compared only where this is the same.
    pub fn identity(&self) -> String {
        let cpus = self.cpus.map(|cpus| format!("{cpus} CPUs"));
        let parts = [
            self.name.clone(),
            Some(format!("{} {}", self.os, self.arch)),
            self.cpu.clone(),
            cpus,
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" / ")
    }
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
    pub power: PowerSource,
    /// The load average over 1, 5 and 15 minutes.
    pub load: Option<[f64; 3]>,
    /// What else bears on the figures, such as the governor, turbo, SMT, huge pages and the display.
    #[serde(default)]
    pub settings: indexmap::IndexMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PowerSource {
    Mains,
    Battery,
    /// The host lists no power supply, as is usual for servers and virtual machines.
    Unknown,
}

impl fmt::Display for PowerSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
