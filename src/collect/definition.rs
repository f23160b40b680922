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
    /// The phases that it reports on. It reports on all unless this is given.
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
    /// CPU, memory, wakeups and writes of the app's whole process tree.
    Process(process::ProcessCollector),
    /// How fast a file or a folder grows.
    File(file::FileCollector),
    /// A number in lines of output, or how many lines match.
    Log(log::LogCollector),
    /// The time from a line or a step to a later line.
    Latency(latency::LatencyCollector),
    /// Numbers in JSON or JSON lines, from output or from a file.
    Json(json::JsonCollector),
    /// Numbers that any program prints. It finds the app's process id in `RUNNER_APP_PID`.
    Command(command::CommandCollector),
    /// Series from a Prometheus metrics page, which is read during the windows only.
    Prometheus(prometheus::PrometheusCollector),
    /// The tree's video memory, and the memory, utilisation and power of NVIDIA GPUs.
    Gpu(gpu::GpuCollector),
    /// Joules, from the counters of the processor (RAPL) and of NVIDIA GPUs.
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
