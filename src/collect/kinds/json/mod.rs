//! The `json` collector, which reads numbers from JSON or JSON lines in a program's output or in a
//! file.
//!
//! Each JSON document is divided into rows, and each metric takes its numbers from those rows.

mod absence;
mod metric;
mod result_file;

use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::absence::{JsonAbsence, LostRow};
use self::metric::{JsonMetric, KeyedNumber};
use self::result_file::JsonResultFile;
use crate::collect::config_error::CollectorConfigError;
use crate::collect::error::{CollectorReportError, CollectorStartError};
use crate::collect::json_path::{JsonPath, items_or_self};
use crate::collect::kind::{CollectorKind, During, MetricContext, RunningCollector};
use crate::collect::metric_names::with_metric_names;
use crate::collect::timestamped::{MAX_VALUES, Timed};
use crate::collect::window::{TimeWindow, WindowReadings};
use crate::platform::{Capabilities, Moment};
use crate::process::wait::lock;
use crate::process::{OutputLine, Stream};
use crate::results::import::failure_fields;
use crate::results::{JsonScanner, Metric, Reading, ScannedPart};
use crate::step::{
    Dependency, LogSource, Observation, ObservationKind, ObservationOutcome, StepContext,
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct JsonCollector {
    /// The path to the rows within each JSON document. By default, a document is one row or, if it
    /// is an array, each of its items is a row.
    rows: Option<JsonPath>,
    // The collector's only metric, unless `metrics` is given.
    #[serde(flatten)]
    single_metric: JsonMetric,
    /// Defines several metrics from the same rows, instead of one `path`. Each is named
    /// `COLLECTOR.NAME`.
    #[serde(default)]
    metrics: IndexMap<String, JsonMetric>,
    /// Which output is used. `"window"` uses what is printed during a measured window. `"run"` uses
    /// the output of the whole run; the metrics' names then have no phase prefix. A `file` is
    /// always treated as `"run"`, and is read after the app has stopped.
    #[serde(default)]
    #[schemars(extend("default" = "window"))]
    during: During,
    #[serde(flatten)]
    source: LogSource,
}

impl CollectorKind for JsonCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        with_metric_names(name, &self.single_metric, &self.metrics)
            .iter()
            .flat_map(|(name, definition)| definition.metrics(name))
            .collect()
    }

    fn dependency(&self) -> Dependency<'_> {
        self.source.dependency()
    }

    fn check_config(&self) -> Result<(), CollectorConfigError> {
        self.source.check_config()?;
        for (name, definition) in &self.metrics {
            if definition.path.is_none() {
                return Err(CollectorConfigError::MetricWithoutPath(name.clone()));
            }
        }
        let has_path = self.single_metric.path.is_some();
        let has_table = !self.metrics.is_empty();
        if has_path == has_table {
            return Err(CollectorConfigError::NeedsEitherPathOrMetrics);
        }
        Ok(())
    }

    fn during(&self) -> During {
        if self.source.file.is_some() {
            During::Run
        } else {
            self.during
        }
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        let recorder = Arc::new(Mutex::new(JsonRecorder::new(name, self)));
        let file = match &self.source.file {
            Some(path) => Some(JsonResultFile::before_launch(path.render(&context.scope)?)),
            None => None,
        };
        if file.is_none() {
            let recorder = recorder.clone();
            let streams = &context.log_streams;
            streams.subscribe(&self.source, &context.scope, move |line| {
                lock(&recorder).record_line(line);
            })?;
        }
        Ok(Box::new(RunningJsonCollector { recorder, file }))
    }
}

/// One metric, with all that the rows have given for it so far.
struct RecordedJsonMetric {
    name: String,
    definition: JsonMetric,
    numbers: Vec<Timed<Result<KeyedNumber, JsonAbsence>>>,
    lost_rows: Vec<Timed<LostRow>>,
}

impl RecordedJsonMetric {
    fn has_overflowed(&self) -> bool {
        self.numbers.len() + self.lost_rows.len() > MAX_VALUES
    }

    fn record_row(&mut self, row: &Value, failures: &[(String, &Value)], at: Moment) {
        if self.has_overflowed() {
            return;
        }
        if let Some(value) = self.definition.failure_in_row(row, failures) {
            self.lost_rows.push(Timed { at, value });
            return;
        }
        for value in self.definition.numbers_in_row(row) {
            self.numbers.push(Timed { at, value });
        }
    }

    fn record_log_line(&mut self, line: &str, at: Moment) {
        if !self.has_overflowed()
            && let Some(value) = self.definition.damage_in_log_line(line)
        {
            self.lost_rows.push(Timed { at, value });
        }
    }

    /// Marks the values among `readings` as partial if a row inside `window` was lost.
    fn mark_lost_rows(&self, window: &TimeWindow, readings: &mut WindowReadings) {
        let mut lost_rows = self.lost_rows.iter().filter(|row| window.contains(row.at));
        let Some(first) = lost_rows.next() else {
            return;
        };
        let reason = format!(
            "{} of the rows gave no value: {}",
            1 + lost_rows.count(),
            first.value
        );
        for (_, reading) in &mut readings.readings {
            *reading = match reading.value() {
                Some(value) => Reading::Partial(value, reason.clone()),
                None => Reading::absent(&reason),
            };
        }
    }

    /// The numbers inside `window`, or the first problem with a row inside it.
    fn numbers_in(&self, window: &TimeWindow) -> Result<Vec<KeyedNumber>, JsonAbsence> {
        self.numbers
            .iter()
            .filter(|timed| window.contains(timed.at))
            .map(|timed| timed.value.clone())
            .collect()
    }

    fn observation(&self, number: &Timed<Result<KeyedNumber, JsonAbsence>>) -> Observation {
        let mut observation = Observation::new(ObservationKind::Row, number.at);
        match &number.value {
            Ok(KeyedNumber { key, value }) => {
                if !key.is_empty() {
                    observation.labels.insert("key".into(), key.clone());
                }
                observation.with_reading(&self.name, Reading::Exact(*value))
            }
            Err(reason) => observation
                .with_outcome(ObservationOutcome::Failed, reason)
                .with_missing_value(&self.name),
        }
    }
}

/// Extracts the numbers of all metrics from each document as it arrives, so that the documents
/// need not be kept.
struct JsonRecorder {
    rows_path: Option<JsonPath>,
    metrics: Vec<RecordedJsonMetric>,
    // A document can span lines, and the streams interleave, so each stream has its own scanner.
    stdout_scanner: JsonScanner,
    stderr_scanner: JsonScanner,
    saw_document: bool,
}

impl JsonRecorder {
    fn new(collector_name: &str, config: &JsonCollector) -> Self {
        let definitions = with_metric_names(collector_name, &config.single_metric, &config.metrics);
        let mut metrics = Vec::new();
        for (name, definition) in definitions {
            metrics.push(RecordedJsonMetric {
                name,
                definition: definition.clone(),
                numbers: Vec::new(),
                lost_rows: Vec::new(),
            });
        }
        Self {
            rows_path: config.rows.clone(),
            metrics,
            stdout_scanner: JsonScanner::default(),
            stderr_scanner: JsonScanner::default(),
            saw_document: false,
        }
    }

    fn record_line(&mut self, line: &OutputLine) {
        let scanner = match line.stream {
            Stream::Stdout => &mut self.stdout_scanner,
            Stream::Stderr => &mut self.stderr_scanner,
        };
        if let Some(document) = scanner.feed(line.text) {
            self.record_document(&document, line.at);
        } else if scanner.was_log_line() {
            self.record_log_line(line.text, line.at);
        }
    }

    fn record_document(&mut self, document: &Value, at: Moment) {
        self.saw_document = true;
        let rows_or_arrays = match &self.rows_path {
            Some(path) => path.find(document),
            None => vec![document],
        };
        for row in rows_or_arrays.into_iter().flat_map(items_or_self) {
            let failures = failure_fields(row);
            for metric in &mut self.metrics {
                metric.record_row(row, &failures, at);
            }
        }
    }

    fn record_file(&mut self, file: &JsonResultFile, at: Moment) -> Result<(), JsonAbsence> {
        file.scan_new_text(|part| match part {
            ScannedPart::Document { json, .. } => self.record_document(&json, at),
            ScannedPart::LogLine { text, .. } => self.record_log_line(text, at),
            ScannedPart::Unreadable(_) => {}
        })
    }

    fn record_log_line(&mut self, line: &str, at: Moment) {
        for metric in &mut self.metrics {
            metric.record_log_line(line, at);
        }
    }

    /// Fails if there was no JSON, or if some could not be parsed, since rows may then be missing.
    fn check_complete(&self) -> Result<(), JsonAbsence> {
        for scanner in [&self.stdout_scanner, &self.stderr_scanner] {
            if let Some(error) = scanner.first_error() {
                return Err(JsonAbsence::InvalidJson(error));
            }
        }
        if !self.saw_document {
            return Err(JsonAbsence::NoJson);
        }
        Ok(())
    }
}

struct RunningJsonCollector {
    recorder: Arc<Mutex<JsonRecorder>>,
    /// The file to read once the app has stopped, or `None` if the JSON comes from output.
    file: Option<JsonResultFile>,
}

impl RunningCollector for RunningJsonCollector {
    fn report_window(
        &mut self,
        window: &TimeWindow,
        readings: &mut WindowReadings,
    ) -> Result<(), CollectorReportError> {
        let mut recorder = lock(&self.recorder);
        // A file's documents have no arrival time, so they are given one inside the window.
        let file_result = match &self.file {
            Some(file) => recorder.record_file(file, window.closed),
            None => Ok(()),
        };
        let input_result = file_result.and_then(|()| recorder.check_complete());
        for metric in &recorder.metrics {
            if metric.has_overflowed() {
                return Err(CollectorReportError::TooManyValues);
            }
            let numbers = match &input_result {
                Ok(()) => metric.numbers_in(window),
                Err(reason) => Err(reason.clone()),
            };
            let mut own = WindowReadings::default();
            metric
                .definition
                .add_readings(&metric.name, numbers, &mut own);
            metric.mark_lost_rows(window, &mut own);
            readings.append(own);
        }
        Ok(())
    }

    fn store_observations(&self, store: &mut dyn FnMut(Observation)) {
        for metric in &lock(&self.recorder).metrics {
            for number in &metric.numbers {
                store(metric.observation(number));
            }
            for row in &metric.lost_rows {
                let observation = Observation::new(ObservationKind::Row, row.at)
                    .with_outcome(ObservationOutcome::Failed, &row.value);
                store(observation.with_missing_value(&metric.name));
            }
        }
    }
}
