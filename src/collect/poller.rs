//! The running part of the collectors that query something for its current numbers: `command`,
//! `prometheus` and `gpu`. Each of them supplies a [`Probe`], and the [`Poller`] turns its answers
//! into readings.

use std::fmt::Display;

use serde_json::Value;

use super::kind::{RawSample, RunningCollector};
use super::series;
use super::timestamped::Timed;
use super::window::WindowReadings;
use crate::platform::Moment;
use crate::results::Metric;

/// Something that can be asked for the current values of a fixed list of metrics.
pub trait Probe: Send + 'static {
    /// Why a value could not be read.
    type Error: Display + Send;

    /// Returns a result for each of the poller's metrics, in the same order.
    fn read(&mut self) -> ProbeResults<Self::Error>;
}

pub type ProbeResults<E> = Vec<Result<f64, E>>;

/// How the values of a polled metric become readings.
#[derive(Clone, Copy)]
pub enum PolledValueKind {
    /// A total that only grows, such as requests served. The reading is its increase per second.
    Counter,
    /// A value that goes up and down, such as a queue's length. The samples form a series.
    Level,
}

impl PolledValueKind {
    /// The metrics to report for a value of this kind. `metric` describes the value as it is read.
    pub fn metrics(self, metric: Metric) -> Vec<Metric> {
        match self {
            Self::Counter => vec![Metric {
                unit: metric.unit.per_second(),
                ..metric
            }],
            Self::Level => series::metrics(metric),
        }
    }
}

/// One of the values that a [`Probe`] reads.
pub struct PolledMetric {
    pub name: String,
    pub kind: PolledValueKind,
}

/// When a probe is read.
#[derive(Clone, Copy, PartialEq)]
pub enum PollSchedule {
    /// At each sampling interval of a window, and when it opens and closes.
    EveryInterval,
    /// Only when a window closes.
    AtWindowEnd,
}

/// Why a polled metric has no reading. `E` is the error of the first sample that failed.
#[derive(Debug, thiserror::Error)]
enum PollAbsence<E> {
    #[error("the run ended before the first reading")]
    NoSamples,
    #[error("{0}")]
    AllSamplesFailed(E),
    #[error("some readings failed: {0}")]
    SomeSamplesFailed(E),
    #[error("the counter decreased")]
    CounterDecreased,
    #[error("a counter needs at least two readings")]
    CounterReadOnce,
}

/// Reads a probe during each window. It is left alone outside windows, where its values would not
/// be used and asking could disturb the app.
pub struct Poller<P: Probe> {
    metrics: Vec<PolledMetric>,
    probe: P,
    schedule: PollSchedule,
    /// The samples of the open window, or `None` if no window is open.
    samples: Option<Vec<Timed<ProbeResults<P::Error>>>>,
    /// Whether the window lasts from the app's launch to its exit, so that the app is not running
    /// at either end of it.
    covers_whole_life: bool,
}

impl<P: Probe> Poller<P> {
    pub fn new(metrics: Vec<PolledMetric>, schedule: PollSchedule, probe: P) -> Self {
        Self {
            metrics,
            probe,
            schedule,
            samples: None,
            covers_whole_life: false,
        }
    }
}

impl<P: Probe> RunningCollector for Poller<P> {
    fn polls(&self) -> bool {
        self.schedule == PollSchedule::EveryInterval
    }

    fn sample(&mut self) -> RawSample {
        let samples = self.samples.as_mut()?;
        let results = self.probe.read();
        let mut raw_sample = serde_json::Map::with_capacity(self.metrics.len());
        for (metric, result) in self.metrics.iter().zip(&results) {
            let value = result.as_ref().ok().copied();
            raw_sample.insert(metric.name.clone(), Value::from(value));
        }
        samples.push(Timed {
            at: Moment::now(),
            value: results,
        });
        Some(Value::Object(raw_sample))
    }

    fn open_window(&mut self, at_launch: bool) -> RawSample {
        self.samples = Some(Vec::new());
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
        let samples = self.samples.take().unwrap_or_default();
        for (index, metric) in self.metrics.iter().enumerate() {
            let results = results_of_metric(&samples, index);
            let values = if self.covers_whole_life {
                require_all_values(trim_failures_at_ends(&results))
            } else {
                require_all_values(&results)
            };
            match metric.kind {
                PolledValueKind::Counter => {
                    let rate = values.and_then(|values| rate_per_second(&values));
                    readings.add_reading(&metric.name, rate.into());
                }
                PolledValueKind::Level => {
                    let levels = values.map(|values| without_times(&values));
                    readings.add_series_or_absent(&metric.name, levels);
                }
            }
        }
        raw_sample
    }
}

/// What one sample gave for one metric.
type SampleResult<'a, E> = Timed<&'a Result<f64, E>>;

/// Picks the result for the metric at `index` out of each sample.
fn results_of_metric<E>(
    samples: &[Timed<ProbeResults<E>>],
    index: usize,
) -> Vec<SampleResult<'_, E>> {
    let mut results = Vec::new();
    for sample in samples {
        if let Some(value) = sample.value.get(index) {
            let at = sample.at;
            results.push(Timed { at, value });
        }
    }
    results
}

/// Drops the failures before the first success and after the last, because an app that is starting
/// or exiting is not expected to answer. If nothing succeeded, nothing is dropped.
fn trim_failures_at_ends<'a, 'b, E>(
    results: &'a [SampleResult<'b, E>],
) -> &'a [SampleResult<'b, E>] {
    let first = results.iter().position(|result| result.value.is_ok());
    let last = results.iter().rposition(|result| result.value.is_ok());
    match first.zip(last) {
        Some((first, last)) => &results[first..=last],
        None => results,
    }
}

/// Returns the values only if every sample succeeded. Otherwise the remaining ones could
/// misrepresent the window.
fn require_all_values<'a, E>(
    results: &[SampleResult<'a, E>],
) -> Result<Vec<Timed<f64>>, PollAbsence<&'a E>> {
    if results.is_empty() {
        return Err(PollAbsence::NoSamples);
    }
    let any_succeeded = results.iter().any(|result| result.value.is_ok());
    let mut values = Vec::new();
    for &Timed { at, value } in results {
        match value {
            &Ok(value) => values.push(Timed { at, value }),
            Err(error) if any_succeeded => return Err(PollAbsence::SomeSamplesFailed(error)),
            Err(error) => return Err(PollAbsence::AllSamplesFailed(error)),
        }
    }
    Ok(values)
}

fn without_times(values: &[Timed<f64>]) -> Vec<f64> {
    values.iter().map(|timed| timed.value).collect()
}

/// How much a counter grew per second, from its first value to its last.
fn rate_per_second<E>(values: &[Timed<f64>]) -> Result<f64, PollAbsence<E>> {
    if !values.is_sorted_by(|earlier, later| earlier.value <= later.value) {
        return Err(PollAbsence::CounterDecreased);
    }
    let [first, .., last] = values else {
        return Err(PollAbsence::CounterReadOnce);
    };
    Ok((last.value - first.value) / (last.at - first.at).as_secs_f64())
}
