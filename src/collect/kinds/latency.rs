//! The `latency` collector: the time from a line of output, or from the start of a step, to a later
//! line.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::collect::config_error::CollectorConfigError;
use crate::collect::error::{CollectorReportError, CollectorStartError};
use crate::collect::kind::{CollectorKind, During, MetricContext, RawSample, RunningCollector};
use crate::collect::number::excerpt;
use crate::collect::observed_series::ObservedSeries;
use crate::collect::series::{self, SeriesStatistic};
use crate::collect::timestamp::{LogTime, TimestampError, TimestampFormat};
use crate::collect::timestamped::MAX_VALUES;
use crate::collect::window::{TimeWindow, WindowReadings};
use crate::platform::{Capabilities, Moment};
use crate::process::OutputLine;
use crate::process::wait::lock;
use crate::results::{Better, Metric, Reading};
use crate::step::{
    Dependency, LogSource, Observation, ObservationKind, ObservationOutcome, StepContext,
};
use crate::template::Pattern;
use crate::units::Unit;

/// For a latency from a step, how far its value by timestamp may be from its value by arrival. A
/// larger difference is not a delay: the log must be using another time zone or clock.
const MAX_CLOCK_DIFFERENCE_SECONDS: f64 = 600.0;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct LatencyCollector {
    /// What starts the timer: a pattern for a line of output, or `{ step = "NAME" }` for the start
    /// of the step with that name.
    start: LatencyTrigger,
    /// A pattern for the line of output that stops the timer.
    end: Pattern,
    /// The format of the timestamps in the lines. If it is set, times are taken from those
    /// timestamps, instead of from when `runner` receives each line.
    timestamp: Option<TimestampFormat>,
    /// Which latencies are used. `"window"` uses those that start during a measured window. `"run"`
    /// uses those of the whole run; the metric's name then has no phase prefix.
    #[serde(default)]
    #[schemars(extend("default" = "window"))]
    during: During,
    /// Whether it is better to have fewer or more latencies, which is the metric `NAME.count`. With
    /// `neither`, a change in either direction is a regression.
    #[schemars(extend("default" = "neither"))]
    count_better: Option<Better>,
    #[serde(flatten)]
    source: LogSource,
}

// What starts the clock.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum LatencyTrigger {
    Line(Pattern),
    Step {
        /// The `name` of a step.
        step: String,
    },
}

/// Why a window has no latency.
#[derive(Debug, thiserror::Error)]
enum LatencyAbsence {
    #[error("no start event was seen")]
    NoStart,
    #[error("no start event was followed by an end event")]
    NoEnd,
    #[error("a start event was not followed by its end event")]
    EndMissing,
    #[error("the run ended before the end event")]
    RunEnded,
    #[error(
        "most start and end lines arrived together, as they do if the app buffers its output; set \
        `launch.pty = true` or `timestamp`"
    )]
    ArrivedTogether,
}

impl CollectorKind for LatencyCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let median = Metric::new(name, Unit::seconds(), self.describe());
        let count_better = self.count_better.unwrap_or(Better::Neither);
        let mut metrics = series::metrics_with_count(median, count_better);
        // The cold first latency and the warm later ones are usually what is wanted, so the main
        // table shows them beside the median.
        let cold = SeriesStatistic::First.metric_name(name);
        let warm = SeriesStatistic::Rest.metric_name(name);
        for metric in &mut metrics {
            if metric.name == cold || metric.name == warm {
                metric.detail = false;
            }
        }
        metrics.push(Metric::new(
            format!("{name}.unpaired"),
            Unit::count(),
            format!("starts of {name} without an end"),
        ));
        metrics
    }

    fn dependency(&self) -> Dependency<'_> {
        self.source.dependency()
    }

    fn check_config(&self) -> Result<(), CollectorConfigError> {
        self.source.check_config()?;
        if self.start_step().is_some() && self.timestamp == Some(TimestampFormat::LlamaCpp) {
            return Err(CollectorConfigError::RelativeTimestampsWithStep);
        }
        Ok(())
    }

    fn during(&self) -> During {
        self.during
    }

    fn start_step(&self) -> Option<&str> {
        match &self.start {
            LatencyTrigger::Step { step } => Some(step),
            LatencyTrigger::Line(_) => None,
        }
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        let streams = &context.log_streams;
        let tracker = Arc::new(Mutex::new(LatencyTracker {
            starts_are_steps: self.start_step().is_some(),
            ..LatencyTracker::default()
        }));
        if let Some(step) = self.start_step() {
            let tracker = tracker.clone();
            let uses_timestamps = self.timestamp.is_some();
            streams.on_step_start(step, move |at| {
                let wall_time = || LogTime::Absolute(jiff::Timestamp::now());
                lock(&tracker).record_start(at, uses_timestamps.then(wall_time));
            });
        }
        let config = self.clone();
        let listener_tracker = tracker.clone();
        streams.subscribe(&self.source, &context.scope, move |line| {
            config.handle_line(line, &listener_tracker);
        })?;
        Ok(Box::new(RunningLatencyCollector {
            name: name.into(),
            tracker,
            observed_until: Moment::default(),
        }))
    }
}

impl LatencyCollector {
    /// Says what is measured, for the metric's `source`.
    fn describe(&self) -> String {
        let start = match &self.start {
            LatencyTrigger::Line(pattern) => format!("`{}`", pattern.as_str()),
            LatencyTrigger::Step { step } => format!("the step {step}"),
        };
        let clock = match self.timestamp {
            Some(_) => "the lines' stamps",
            None => "arrival",
        };
        format!("from {start} to `{}`, by {clock}", self.end.as_str())
    }

    /// Records `line` if it is a start or an end. A line that is both ends one measurement and
    /// starts the next.
    fn handle_line(&self, line: &OutputLine, tracker: &Mutex<LatencyTracker>) {
        let is_start = match &self.start {
            LatencyTrigger::Line(pattern) => pattern.is_match(line.text),
            LatencyTrigger::Step { .. } => false,
        };
        let is_end = self.end.is_match(line.text);
        if !is_start && !is_end {
            return;
        }
        let mut tracker = lock(tracker);
        let log_time = match self.log_time(line.text) {
            Ok(log_time) => log_time,
            Err(error) => return tracker.record_timestamp_error(error, line.text),
        };
        if is_end && let Err(error) = tracker.record_end(line.at, log_time) {
            return tracker.record_timestamp_error(error, line.text);
        }
        if is_start {
            tracker.record_start(line.at, log_time);
        }
    }

    /// The time that is written in `line`, or `None` if the collector goes by arrival times.
    fn log_time(&self, line: &str) -> Result<Option<LogTime>, TimestampError> {
        let Some(format) = &self.timestamp else {
            return Ok(None);
        };
        let log_time = format.find(line).ok_or(TimestampError::Missing)?;
        Ok(Some(log_time))
    }
}

/// One start of the clock.
struct LatencyStart {
    /// When the line arrived, or the step started.
    at: Moment,
    /// The latency, once an end has been paired with this start.
    seconds: Option<f64>,
}

/// Pairs each end with the latest start.
#[derive(Default)]
struct LatencyTracker {
    starts: Vec<LatencyStart>,
    /// The timestamp of the latest start, if the collector uses timestamps.
    last_start_time: Option<LogTime>,
    /// Whether the starts are steps, so that their timestamps are from this host's clock.
    starts_are_steps: bool,
    /// The first error, which fails the run.
    error: Option<CollectorReportError>,
}

impl LatencyTracker {
    /// An earlier start that has no end yet stays unpaired. Its end was probably lost, and pairing
    /// it with the end of this one would invent a delay.
    fn record_start(&mut self, at: Moment, log_time: Option<LogTime>) {
        if self.starts.len() < MAX_VALUES {
            self.starts.push(LatencyStart { at, seconds: None });
            self.last_start_time = log_time;
        } else if self.error.is_none() {
            self.error = Some(CollectorReportError::TooManyStarts);
        }
    }

    /// An end is ignored unless the latest start came before it and has no end yet.
    fn record_end(&mut self, at: Moment, log_time: Option<LogTime>) -> Result<(), TimestampError> {
        let Some(start) = self.starts.last_mut() else {
            return Ok(());
        };
        if start.seconds.is_some() || at < start.at {
            return Ok(());
        }
        let seconds_by_arrival = (at - start.at).as_secs_f64();
        let seconds = match log_time.zip(self.last_start_time) {
            Some((end_time, start_time)) => end_time
                .seconds_since(start_time)
                .ok_or(TimestampError::DifferentClocks)?,
            None => seconds_by_arrival,
        };
        let clock_difference = (seconds - seconds_by_arrival).abs();
        if self.starts_are_steps && clock_difference > MAX_CLOCK_DIFFERENCE_SECONDS {
            return Err(TimestampError::FarFromHostTime);
        }
        // An end whose timestamp is before the start belongs to an earlier start. It arrived late
        // because the program buffered it.
        if seconds >= 0.0 {
            start.seconds = Some(seconds);
        }
        Ok(())
    }

    /// Each start, as a value of the series `name`.
    ///
    /// The last start of a run may simply have been in progress when the measuring ended, at
    /// `observed_until`. It counts as a lower bound only if it had by then lasted longer than every
    /// latency that did end, and otherwise it gives no value.
    fn observations(
        &self,
        name: &str,
        observed_until: Moment,
    ) -> impl Iterator<Item = Observation> {
        let latencies = self.starts.iter().filter_map(|start| start.seconds);
        let longest = latencies.reduce(f64::max);
        self.starts.iter().enumerate().map(move |(index, start)| {
            let observation = Observation::new(ObservationKind::Latency, start.at);
            if let Some(seconds) = start.seconds {
                return observation.with_reading(name, Reading::Exact(seconds));
            }
            if index + 1 < self.starts.len() {
                return observation
                    .with_outcome(ObservationOutcome::Failed, LatencyAbsence::EndMissing)
                    .with_missing_value(name);
            }
            let reason = LatencyAbsence::RunEnded;
            let observation = observation.with_outcome(ObservationOutcome::Unfinished, &reason);
            let waited = (observed_until.max(start.at) - start.at).as_secs_f64();
            if longest.is_some_and(|longest| waited > longest) {
                return observation
                    .with_reading(name, Reading::AtLeast(waited, reason.to_string()));
            }
            observation
        })
    }

    fn record_timestamp_error(&mut self, error: TimestampError, line: &str) {
        if self.error.is_none() {
            let line = excerpt(line);
            self.error = Some(CollectorReportError::UnusableTimestamp { error, line });
        }
    }
}

struct RunningLatencyCollector {
    name: String,
    tracker: Arc<Mutex<LatencyTracker>>,
    /// When the latest window closed. Until then the app was certain to be running.
    observed_until: Moment,
}

impl RunningCollector for RunningLatencyCollector {
    fn close_window(&mut self, _: &mut WindowReadings) -> RawSample {
        self.observed_until = Moment::now();
        None
    }

    /// A latency belongs to the window in which it started, so that slow ones are not lost at the
    /// end of the window.
    fn report_window(
        &mut self,
        window: &TimeWindow,
        readings: &mut WindowReadings,
    ) -> Result<(), CollectorReportError> {
        let tracker = lock(&self.tracker);
        if let Some(error) = &tracker.error {
            return Err(error.clone());
        }
        let mut series = ObservedSeries::default();
        series.expect(&self.name);
        let mut unpaired: u32 = 0;
        for observation in tracker.observations(&self.name, self.observed_until) {
            if window.contains(observation.at) {
                unpaired += u32::from(!observation.is_ok());
                series.add(observation);
            }
        }
        let reason_if_empty = if unpaired > 0 {
            LatencyAbsence::NoEnd
        } else {
            LatencyAbsence::NoStart
        };
        series.summarise(readings, reason_if_empty);
        let is_timed_by_arrival = tracker.last_start_time.is_none();
        if is_timed_by_arrival && readings.get(&self.name).and_then(Reading::value) == Some(0.0) {
            for name in series::value_metric_names(&self.name) {
                readings.update(&name, |_| Reading::absent(LatencyAbsence::ArrivedTogether));
            }
        }
        let unpaired_name = format!("{}.unpaired", self.name);
        readings.add_reading(unpaired_name, Reading::Exact(unpaired.into()));
        Ok(())
    }

    fn store_observations(&self, store: &mut dyn FnMut(Observation)) {
        for observation in lock(&self.tracker).observations(&self.name, self.observed_until) {
            store(observation);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_start_without_an_end_and_an_end_without_a_start_are_not_paired() {
        let at = |seconds| Moment::default() + Duration::from_secs(seconds);
        let mut tracker = LatencyTracker::default();
        tracker.record_end(at(1), None).unwrap();
        tracker.record_start(at(2), None);
        tracker.record_start(at(10), None);
        tracker.record_end(at(11), None).unwrap();
        tracker.record_end(at(15), None).unwrap();
        tracker.record_start(at(20), None);
        let latencies: Vec<_> = tracker.starts.iter().map(|start| start.seconds).collect();
        assert_eq!(latencies, [None, Some(1.0), None]);
    }
}
