//! The running part of the collectors that query something for its current numbers: `command`,
//! `prometheus` and `gpu`. Each of them supplies a [`Probe`], and the [`Poller`] turns its answers
//! into readings.

use serde_json::Value;

use super::kind::{RawSample, RunningCollector};
use super::polled_series::PolledSeries;
use super::polled_value::{PolledMetric, PolledValue, ProbeError};
use super::window::WindowReadings;
use crate::platform::Moment;

/// A probe that times out this many times in a row has stalled, and is not read again in the run.
/// Each further attempt would hold up the edge of a window for a whole timeout.
const MAX_TIMEOUTS_IN_A_ROW: u32 = 2;

/// Something that can be asked for the current values of a fixed list of metrics.
pub trait Probe: Send + 'static {
    type Error: ProbeError;

    /// Returns a result for each of the poller's metrics, in the same order.
    fn read(&mut self) -> ProbeResults<Self::Error>;
}

pub type ProbeResults<E> = Vec<Result<PolledValue<E>, E>>;

/// When a probe is read.
#[derive(Clone, Copy, PartialEq)]
pub enum PollSchedule {
    /// At each sampling interval of a window, and when it opens and closes.
    EveryInterval,
    /// Only when a window closes.
    AtWindowEnd,
}

/// Reads a probe during each window. It is left alone outside windows, where its values would not
/// be used and asking could disturb the app.
pub struct Poller<P: Probe> {
    metrics: Vec<PolledMetric>,
    probe: P,
    schedule: PollSchedule,
    /// The samples of each metric in the open window, or `None` if no window is open.
    series: Option<Vec<PolledSeries>>,
    /// Whether the window lasts from the app's launch to its exit, so that the app is not running
    /// at either end of it.
    covers_whole_life: bool,
    timeouts_in_a_row: u32,
    /// Once the probe has stalled, this is the result of every sample.
    stall: Option<ProbeStalled>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{last_timeout}; that happened {MAX_TIMEOUTS_IN_A_ROW} times in a row, so it was not asked again"
)]
struct ProbeStalled {
    last_timeout: String,
}

impl ProbeError for ProbeStalled {
    fn may_mean_app_is_down(&self) -> bool {
        false
    }
}

impl<P: Probe> Poller<P> {
    pub fn new(metrics: Vec<PolledMetric>, schedule: PollSchedule, probe: P) -> Self {
        Self {
            metrics,
            probe,
            schedule,
            series: None,
            covers_whole_life: false,
            timeouts_in_a_row: 0,
            stall: None,
        }
    }
}

impl<P: Probe> RunningCollector for Poller<P> {
    fn polls(&self) -> bool {
        self.schedule == PollSchedule::EveryInterval
    }

    fn sample(&mut self) -> RawSample {
        let all_series = self.series.as_mut()?;
        if let Some(stall) = &self.stall {
            for series in all_series {
                series.add(Moment::now(), Err(stall.clone()));
            }
            return None;
        }
        let results = self.probe.read();
        match results.first() {
            Some(Err(error)) if error.is_timeout() => {
                self.timeouts_in_a_row += 1;
                if self.timeouts_in_a_row >= MAX_TIMEOUTS_IN_A_ROW {
                    let last_timeout = error.to_string();
                    self.stall = Some(ProbeStalled { last_timeout });
                }
            }
            _ => self.timeouts_in_a_row = 0,
        }
        let now = Moment::now();
        let mut raw_sample = serde_json::Map::with_capacity(self.metrics.len());
        for ((metric, series), result) in self.metrics.iter().zip(all_series).zip(results) {
            let total = result.as_ref().ok().map(PolledValue::total);
            raw_sample.insert(metric.name.clone(), Value::from(total));
            series.add(now, result);
        }
        Some(Value::Object(raw_sample))
    }

    fn open_window(&mut self, at_launch: bool) -> RawSample {
        let empty_series = |_| PolledSeries::new(at_launch);
        self.series = Some(self.metrics.iter().map(empty_series).collect());
        self.covers_whole_life = at_launch;
        if at_launch || self.schedule == PollSchedule::AtWindowEnd {
            return None;
        }
        self.sample()
    }

    fn close_window(&mut self, readings: &mut WindowReadings) -> RawSample {
        // After the app has exited, a sample is taken only if it is the one that was asked for.
        let raw_sample = if !self.covers_whole_life || self.schedule == PollSchedule::AtWindowEnd {
            self.sample()
        } else {
            None
        };
        let all_series = self.series.take().unwrap_or_default();
        for (metric, series) in self.metrics.iter().zip(all_series) {
            series.summarise(metric, readings);
        }
        raw_sample
    }
}
