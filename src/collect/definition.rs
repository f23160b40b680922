//! A collector as the manifest defines it: the keys that all collectors have, and the list of
//! kinds.

use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::CollectorKind;
use super::kinds::{command, energy, file, gpu, json, latency, log, process, prometheus};

/// A source of metrics.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Collector {
    #[serde(flatten)]
    pub config: CollectorConfig,
    /// The phases for which the collector reports metrics. Defaults to all phases.
    #[serde(default)]
    pub phases: PhaseFilter,
}

// The names of the phases that something applies to. An empty list means all phases.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(inline, extend("minItems" = 1))]
pub struct PhaseFilter(pub Vec<String>);

impl PhaseFilter {
    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the filter includes `phase`, which is `None` for a window that has no phase name.
    pub fn covers(&self, phase: Option<&str>) -> bool {
        self.is_all() || self.0.iter().any(|name| Some(name.as_str()) == phase)
    }
}

// The collector's `kind` key, with the keys that belong to that kind.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CollectorConfig {
    /// Measures the CPU, memory, wakeups and writes of the app's whole process tree.
    Process(process::ProcessCollector),
    /// Measures how fast a file or a folder grows.
    File(file::FileCollector),
    /// Reads a number from each line of output that matches a pattern, or counts the matching
    /// lines.
    Log(log::LogCollector),
    /// Measures the time from a line of output, or from the start of a step, to a later line of
    /// output.
    Latency(latency::LatencyCollector),
    /// Reads numbers from JSON or JSON Lines, in a program's output or in a file.
    Json(json::JsonCollector),
    /// Runs a command, and reads numbers from its output. The command gets the app's process ID in
    /// the environment variable `RUNNER_APP_PID`.
    Command(command::CommandCollector),
    /// Scrapes time series from a Prometheus metrics endpoint, during the measured windows only.
    Prometheus(prometheus::PrometheusCollector),
    /// Measures the video memory of the app's process tree, and the memory, utilisation and power
    /// of whole NVIDIA GPUs.
    Gpu(gpu::GpuCollector),
    /// Measures energy in joules, from the hardware counters of the processor (RAPL) and of NVIDIA
    /// GPUs.
    Energy(energy::EnergyCollector),
}

impl Default for CollectorConfig {
    fn default() -> Self {
        Self::Process(process::ProcessCollector::default())
    }
}

impl Collector {
    pub fn kind(&self) -> &dyn CollectorKind {
        match &self.config {
            CollectorConfig::Process(kind) => kind,
            CollectorConfig::File(kind) => kind,
            CollectorConfig::Log(kind) => kind,
            CollectorConfig::Latency(kind) => kind,
            CollectorConfig::Json(kind) => kind,
            CollectorConfig::Command(kind) => kind,
            CollectorConfig::Prometheus(kind) => kind,
            CollectorConfig::Gpu(kind) => kind,
            CollectorConfig::Energy(kind) => kind,
        }
    }
}
