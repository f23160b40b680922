//! The stored description of the machine that ran a measurement.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The machine that ran the measurement. A field that it did not report is null.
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
    /// Other settings that affect the figures, such as the CPU governor, turbo, SMT, huge pages and the display.
    #[serde(default)]
    pub settings: IndexMap<String, String>,
}

impl Host {
    /// The name, system and CPU in one line. Results are comparable only if this is the same.
    pub fn identity(&self) -> String {
        let mut parts = Vec::new();
        parts.extend(self.name.clone());
        parts.push(format!("{} {}", self.os, self.arch));
        parts.extend(self.cpu.clone());
        parts.extend(self.cpus.map(|cpus| format!("{cpus} CPUs")));
        parts.join(" / ")
    }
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
