//! The `log` collector, which reads a number from each line that matches a pattern, or counts those
//! lines.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use regex::Captures;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::collect::config_error::CollectorConfigError;
use crate::collect::error::{CollectorReportError, CollectorStartError};
use crate::collect::kind::{CollectorKind, During, MetricContext, RunningCollector};
use crate::collect::number::{self, CaptureError, DecimalSeparator};
use crate::collect::observed_series::ObservedSeries;
use crate::collect::series;
use crate::collect::timestamped::{MAX_VALUES, Timed};
use crate::collect::window::{TimeWindow, WindowReadings};
use crate::platform::{Capabilities, Moment};
use crate::process::OutputLine;
use crate::process::wait::lock;
use crate::results::{Better, Metric, MetricOptions, Reading};
use crate::step::{
    Dependency, LogSource, Observation, ObservationKind, ObservationOutcome, StepContext,
};
use crate::template::Pattern;
use crate::units::{Unit, WrittenUnit};

/// How many lines with an unreadable number are kept.
const MAX_ERRORS: usize = 1000;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct LogCollector {
    /// The pattern to look for in each line. The number is taken from the capture group named
    /// `value`, or else from the first group. If the pattern has no group, the metric is the number
    /// of matching lines. Other named groups are stored as labels of the line.
    pattern: Pattern,
    /// The unit in which the number is printed.
    unit: Option<WrittenUnit>,
    /// The decimal separator that the program uses. If it is not set, an ambiguous number such as
    /// 1,234 fails the run.
    decimal: Option<DecimalSeparator>,
    /// Which lines are used. `"window"` uses those printed during a measured window. `"run"` uses
    /// those of the whole run, such as a load time that is printed at start-up; the metric's name
    /// then has no phase prefix.
    #[serde(default)]
    #[schemars(extend("default" = "window"))]
    during: During,
    #[serde(flatten)]
    source: LogSource,
    #[serde(flatten)]
    options: MetricOptions,
    /// Whether it is better to have fewer or more values, which is the metric `NAME.count`.
    /// Defaults to `better` if that is set, and otherwise to `neither`. If lines are only counted,
    /// it is the same as `better`.
    count_better: Option<Better>,
}

/// Why a window has no value.
#[derive(Debug, thiserror::Error)]
enum LogAbsence<'a> {
    #[error("no line matched `{pattern}`")]
    NoMatch { pattern: &'a str },
    #[error("lines matched only outside the window; `during = \"run\"` includes those lines")]
    MatchedOutsideWindow,
    #[error("{} does not exist; create it in `prepare` if the app may never write to it", .0.display())]
    FileMissing(&'a Path),
}

impl LogCollector {
    /// Whether the pattern has no capture group, so that matching lines are only counted.
    fn counts_lines(&self) -> bool {
        // The whole match counts as a group too.
        self.pattern.captures_len() == 1
    }

    fn unit(&self) -> WrittenUnit {
        match &self.unit {
            Some(unit) => unit.clone(),
            None if self.counts_lines() => Unit::count().into(),
            None => Unit::default().into(),
        }
    }
}

impl CollectorKind for LogCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let source = format!("lines that match `{}`", self.pattern.as_str());
        let metric = Metric::new(name, self.unit().base, source);
        let metric = self.options.apply(metric);
        if self.counts_lines() {
            vec![Metric {
                better: self.count_better.unwrap_or(metric.better),
                cumulative: true,
                ..metric
            }]
        } else {
            let count_better = self.count_better.or(self.options.better);
            series::metrics_with_count(metric, count_better.unwrap_or(Better::Neither))
        }
    }

    fn dependency(&self) -> Dependency<'_> {
        self.source.dependency()
    }

    fn check_config(&self) -> Result<(), CollectorConfigError> {
        self.source.check_config()?;
        // Lines can be counted in a unit such as `requests`, but not in `ms`, `tokens/s` or `%`.
        let unit = self.unit().base;
        let (_, denominator) = unit.parts();
        let is_measure = unit.has_prefixes() || denominator.is_some() || unit == Unit::percent();
        if self.counts_lines() && is_measure {
            return Err(CollectorConfigError::UnitWithoutCaptureGroup);
        }
        Ok(())
    }

    fn during(&self) -> During {
        self.during
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        let recorded = Arc::new(Mutex::new(LogValues::default()));
        let listener = LogValueListener {
            config: self.clone(),
            unit: self.unit(),
            recorded: recorded.clone(),
        };
        let streams = &context.log_streams;
        streams.subscribe(&self.source, &context.scope, move |line| {
            listener.handle_line(line);
        })?;
        let file = self.source.file.as_ref();
        Ok(Box::new(RunningLogCollector {
            name: name.into(),
            file: file.map(|path| path.render(&context.scope)).transpose()?,
            config: self.clone(),
            recorded,
        }))
    }
}

/// Records the matching lines as they arrive, on the thread that reads the output.
struct LogValueListener {
    config: LogCollector,
    unit: WrittenUnit,
    recorded: Arc<Mutex<LogValues>>,
}

impl LogValueListener {
    fn handle_line(&self, line: &OutputLine) {
        // Most lines do not match, and `is_match` is much cheaper than `captures`.
        if !self.config.pattern.is_match(line.text) {
            return;
        }
        if self.config.counts_lines() {
            lock(&self.recorded).count_line(line.at);
            return;
        }
        let Some(captures) = self.config.pattern.captures(line.text) else {
            return;
        };
        match number::parse_captured(&captures, line.text, self.config.decimal) {
            Ok(number) => {
                let matched = MatchedLine {
                    number: self.unit.to_base(number),
                    labels: self.labels(&captures),
                };
                lock(&self.recorded).add_value(line.at, matched);
            }
            Err(error) => lock(&self.recorded).add_error(line.at, error),
        }
    }

    /// The text of each named group, except for the one that holds the number.
    fn labels(&self, captures: &Captures) -> Box<[(String, String)]> {
        let number_span = captures.name("value").or(captures.get(1));
        let mut labels = Vec::new();
        for name in self.config.pattern.capture_names().flatten() {
            if let Some(group) = captures.name(name)
                && Some(group) != number_span
            {
                labels.push((name.to_owned(), number::excerpt(group.as_str())));
            }
        }
        labels.into()
    }
}

/// What a matching line gave. There can be millions, so this is smaller than an `Observation`.
struct MatchedLine {
    /// The number in base units or, when lines are counted, how many arrived at that moment.
    number: f64,
    labels: Box<[(String, String)]>,
}

/// What the matching lines of the whole run have given so far.
#[derive(Default)]
struct LogValues {
    values: Vec<Timed<MatchedLine>>,
    /// The lines whose number could not be read. One of them fails the run only if it is inside a
    /// window.
    errors: Vec<Timed<CaptureError>>,
    /// Whether a value or an error was dropped because its list was full.
    overflowed: bool,
}

impl LogValues {
    /// Lines that arrive together share one entry, so that a flood of them takes little memory.
    fn count_line(&mut self, at: Moment) {
        match self.values.last_mut() {
            Some(last) if last.at == at => last.value.number += 1.0,
            _ => {
                let labels = Box::default();
                self.add_value(
                    at,
                    MatchedLine {
                        number: 1.0,
                        labels,
                    },
                );
            }
        }
    }

    fn add_value(&mut self, at: Moment, value: MatchedLine) {
        if self.values.len() < MAX_VALUES {
            self.values.push(Timed { at, value });
        } else {
            self.overflowed = true;
        }
    }

    fn add_error(&mut self, at: Moment, error: CaptureError) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(Timed { at, value: error });
        } else {
            self.overflowed = true;
        }
    }

    /// Fails if some of the values inside `window` may be missing.
    fn check_complete(&self, window: &TimeWindow) -> Result<(), CollectorReportError> {
        if let Some(error) = self.errors.iter().find(|error| window.contains(error.at)) {
            return Err(error.value.clone().into());
        }
        if self.overflowed {
            return Err(CollectorReportError::TooManyLines);
        }
        Ok(())
    }

    /// The lines that were read, and then those that could not be, as values of the series `name`.
    fn observations(&self, name: &str) -> impl Iterator<Item = Observation> {
        let read = self.values.iter().map(move |line| {
            let mut observation = Observation::new(ObservationKind::Line, line.at);
            observation.labels.extend(line.value.labels.iter().cloned());
            observation.with_reading(name, Reading::Exact(line.value.number))
        });
        let unreadable = self.errors.iter().map(move |error| {
            Observation::new(ObservationKind::Line, error.at)
                .with_outcome(ObservationOutcome::Failed, &error.value)
                .with_missing_value(name)
        });
        read.chain(unreadable)
    }
}

struct RunningLogCollector {
    name: String,
    /// The log file, if the lines come from one.
    file: Option<PathBuf>,
    config: LogCollector,
    recorded: Arc<Mutex<LogValues>>,
}

impl RunningCollector for RunningLogCollector {
    fn report_window(
        &mut self,
        window: &TimeWindow,
        readings: &mut WindowReadings,
    ) -> Result<(), CollectorReportError> {
        let recorded = lock(&self.recorded);
        recorded.check_complete(window)?;
        if let Some(file) = &self.file
            && recorded.values.is_empty()
            && !file.exists()
        {
            let reason = LogAbsence::FileMissing(file);
            if self.config.counts_lines() {
                readings.add_reading(&self.name, Reading::absent(reason));
            } else {
                readings.add_absent_series(&self.name, reason);
            }
            return Ok(());
        }
        if self.config.counts_lines() {
            let inside = recorded
                .values
                .iter()
                .filter(|line| window.contains(line.at));
            // An empty sum of floats is -0.0, and adding 0.0 makes it positive.
            let count = inside.map(|line| line.value.number).sum::<f64>() + 0.0;
            readings.add_reading(&self.name, Reading::Exact(count));
            return Ok(());
        }
        let reason_if_empty = if recorded.values.is_empty() {
            let pattern = self.config.pattern.as_str();
            LogAbsence::NoMatch { pattern }
        } else {
            LogAbsence::MatchedOutsideWindow
        };
        let mut series = ObservedSeries::default();
        series.expect(&self.name);
        for observation in recorded.observations(&self.name) {
            if window.contains(observation.at) {
                series.add(observation);
            }
        }
        series.summarise(readings, reason_if_empty);
        Ok(())
    }

    fn store_observations(&self, store: &mut dyn FnMut(Observation)) {
        for observation in lock(&self.recorded).observations(&self.name) {
            store(observation);
        }
    }
}
