//! Collectors: a file for each kind, with its keys, its metrics and its sampling.

mod command;
mod energy;
mod file;
mod gpu;
mod json;
mod latency;
mod log;
mod number;
mod pick;
mod poll;
mod process;
mod prometheus;
pub mod series;
mod sheet;
mod stamp;

use std::sync::Arc;

use indexmap::IndexMap;
pub use pick::JsonPath;
use schemars::JsonSchema;
use serde::Deserialize;
pub use sheet::{TimeWindow, WindowReadings};
pub use stamp::TimestampFormat;

use crate::platform::{Capabilities, Moment};
use crate::results::Metric;
use crate::step::{Dependency, StepContext};

/// A source of metrics.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Collector {
    #[serde(flatten)]
    pub config: CollectorConfig,
    /// The phases that it reports on. It reports on all unless this is given.
    #[serde(default)]
    pub phases: PhaseFilter,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(inline, extend("minItems" = 1))]
pub struct PhaseFilter(pub Vec<String>);

impl PhaseFilter {
    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, phase: Option<&str>) -> bool {
        self.is_all() || self.0.iter().any(|chosen| Some(chosen.as_str()) == phase)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CollectorConfig {
    /// CPU, memory, wakeups and writes of the app's whole process tree.
    Process(process::Process),
    /// How fast a file or a folder grows.
    File(file::File),
    /// A number in lines of output, or how many lines match.
    Log(log::Log),
    /// The time from a line or a step to a later line.
    Latency(latency::Latency),
    /// Numbers in JSON or JSON lines, from output or from a file.
    Json(json::Json),
    /// Numbers that any program prints. It finds the app's process id in `RUNNER_APP_PID`.
    Command(command::Command),
    /// Series from a Prometheus metrics page, which is read during the windows only.
    Prometheus(prometheus::Prometheus),
    /// The tree's video memory, and the memory, utilisation and power of NVIDIA GPUs.
    Gpu(gpu::Gpu),
    /// Joules, from the counters of the processor (RAPL) and of NVIDIA GPUs.
    Energy(energy::Energy),
}

impl Default for CollectorConfig {
    fn default() -> Self {
        Self::Process(process::Process::default())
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

/// Which part of a run a collector's values are taken from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum During {
    #[default]
    Window,
    Run,
}

/// What the names and sources of metrics depend on, besides a collector's own keys.
pub struct MetricContext<'a> {
    /// `None` when a manifest is only checked, and the host is not asked.
    pub capabilities: Option<&'a Capabilities>,
    pub attached: bool,
    /// The window is the app's whole life.
    pub to_exit: bool,
}

/// What each kind of collector provides.
pub trait CollectorKind {
    /// Its metrics for one window.
    fn metrics(&self, name: &str, circumstances: &MetricContext) -> Vec<Metric>;

    /// Called before the app is launched.
    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        capabilities: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String>;

    fn dependency(&self) -> Dependency<'_> {
        Dependency::Nothing
    }

    /// A mistake that the schema cannot see: the key that it is at, and what is wrong.
    fn validate(&self) -> Option<(&'static str, String)> {
        None
    }

    fn during(&self) -> During {
        During::Window
    }

    /// The groups whose names start some of its metrics' names.
    fn groups(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The named step that it listens for.
    fn start_step(&self) -> Option<&str> {
        None
    }
}

/// What an instrument saw at one moment, for `samples.jsonl`.
pub type RawSample = Option<serde_json::Value>;

/// A collector at work in one run. An error fails the run.
pub trait RunningCollector: Send {
    /// Whether it wants [`sample`](Self::sample) called at every interval.
    fn polls(&self) -> bool {
        false
    }

    fn sample(&mut self) -> RawSample {
        None
    }

    /// A window opens. With `at_launch` it is the app's whole life, which has not begun yet.
    fn open_window(&mut self, _at_launch: bool) -> RawSample {
        None
    }

    fn close_window(&mut self, _: &mut WindowReadings) -> RawSample {
        None
    }

    /// After the app has stopped and all its output is in: once for each window, or once for the run.
    fn report(&mut self, _: &TimeWindow, _: &mut WindowReadings) -> Result<(), String> {
        Ok(())
    }
}

/// A collector's metrics with their names: `COLLECTOR.NAME` for each of `several`, or else its `own`.
fn named<'a, T>(
    collector: &str,
    own: &'a T,
    several: &'a IndexMap<String, T>,
) -> Vec<(String, &'a T)> {
    let own = several.is_empty().then(|| (collector.into(), own));
    several
        .iter()
        .map(|(name, one)| (format!("{collector}.{name}"), one))
        .chain(own)
        .collect()
}

/// Something that happened at a moment, kept until the windows are known.
struct Timed<T> {
    at: Moment,
    what: T,
}

/// Bounds the memory of collectors that keep a value for each line.
const MOST_VALUES: usize = 2_000_000;
