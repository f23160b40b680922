//! The two traits that every kind of collector implements: one for its configuration, and one for
//! its work during a run.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::config_error::CollectorConfigError;
use super::error::{CollectorReportError, CollectorStartError};
use super::sharing::Sharing;
use super::window::{TimeWindow, WindowReadings};
use crate::platform::{Capabilities, Moment};
use crate::results::{Distortion, Metric};
use crate::step::{Dependency, Observation, StepContext};

/// Which part of a run a collector's values are taken from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum During {
    #[default]
    Window,
    Run,
}

/// Which cgroup holds the app's processes and no others.
#[derive(Clone, Copy)]
pub enum AppCgroup {
    /// One that the runner creates, if the host allows that.
    OfRunner,
    /// That of its container or unit.
    Existing,
    Missing,
}

/// What a collector's list of metrics depends on, besides the collector's own keys.
pub struct MetricContext<'a> {
    /// What the host can measure. It is `None` when a manifest is only being validated, in which
    /// case the host must not be probed.
    pub capabilities: Option<&'a Capabilities>,
    pub cgroup: AppCgroup,
    /// Whether the window lasts from the app's launch to its exit.
    pub to_exit: bool,
}

/// The configuration of one kind of collector. Only `metrics` and `start_collecting` have no
/// default. In both, `name` is the collector's name in the manifest.
pub trait CollectorKind {
    /// The metrics that the collector gives for each window. Their names lack the phase.
    fn metrics(&self, name: &str, context: &MetricContext) -> Vec<Metric>;

    /// The metrics that it gives once, for the time from the app's launch until it is ready.
    fn startup_metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    /// Prepares to collect for one run. This is called before the app is launched.
    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        capabilities: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError>;

    /// What the scenario must provide for this collector to work.
    fn dependency(&self) -> Dependency<'_> {
        Dependency::Nothing
    }

    /// Looks for a mistake in the collector's keys that the schema cannot detect.
    fn check_config(&self) -> Result<(), CollectorConfigError> {
        Ok(())
    }

    /// Why `metric`, which is one of this collector's, would be wrong under `sharing`.
    fn distortion_of(&self, _name: &str, metric: &Metric, sharing: Sharing) -> Option<Distortion> {
        sharing.distortion_of(metric)
    }

    /// Whether the collector reports on each window, or once on the whole run.
    fn during(&self) -> During {
        During::Window
    }

    /// The names of the process groups that prefix some of the metrics, as in `renderer.cpu`.
    fn groups(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The name of the step whose start the collector listens for.
    fn start_step(&self) -> Option<&str> {
        None
    }
}

/// What a collector saw at one moment, to be written to `samples.jsonl`. `None` writes nothing.
pub type RawSample = Option<serde_json::Value>;

/// A collector at work in one run.
///
/// A collector that samples adds its readings in `close_window`. One that reads output adds them in
/// `report_window`, because output can arrive after the window has closed.
pub trait RunningCollector: Send {
    /// Whether [`sample`](Self::sample) should be called at every sampling interval.
    fn polls(&self) -> bool {
        false
    }

    /// Takes a sample. This is called outside windows too.
    fn sample(&mut self) -> RawSample {
        None
    }

    /// Adds the readings of the start-up. The app's `ready` step succeeded at the given moment.
    fn app_is_ready(&mut self, _at: Moment, _: &mut WindowReadings) -> RawSample {
        None
    }

    /// Does costly work that `open_window` would otherwise have to do while the app is measured.
    fn prepare_window(&mut self) -> RawSample {
        None
    }

    /// Starts a window. `at_launch` means that the window will cover the app's whole life, so the
    /// app is not running yet.
    fn open_window(&mut self, _at_launch: bool) -> RawSample {
        None
    }

    /// Ends the window, and adds what was sampled in it to the readings.
    fn close_window(&mut self, _: &mut WindowReadings) -> RawSample {
        None
    }

    /// Adds the readings for a window, after the app has stopped and all its output has been read.
    /// This is called for each window or once for the whole run, as [`CollectorKind::during`] says.
    /// An error fails the run.
    fn report_window(
        &mut self,
        _: &TimeWindow,
        _: &mut WindowReadings,
    ) -> Result<(), CollectorReportError> {
        Ok(())
    }

    /// Gives `store` each line or event that the collector saw in the whole run, inside a window or
    /// not. This is called once, after the last [`report_window`](Self::report_window).
    fn store_observations(&self, _store: &mut dyn FnMut(Observation)) {}
}
