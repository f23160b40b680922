//! Writes a run's `observations.jsonl`: a line for every step, request and matched line of output.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indexmap::IndexMap;
use serde::Serialize;

use crate::process::wait::lock;
use crate::results::Readings;
use crate::step::{Observation, ObservationKind, ObservationOutcome};
use crate::template::secret;

/// A step that takes no time can be repeated without end, and must not fill the disk.
const MAX_LINES: usize = 2_000_000;

/// Why the file lacks some observations. They still count in the run's metrics.
#[derive(Debug, thiserror::Error)]
pub enum ObservationLogError {
    #[error("observations.jsonl is incomplete: {0}")]
    Write(#[from] io::Error),
    #[error("observations.jsonl holds only the first {MAX_LINES} observations")]
    TooManyLines,
}

#[derive(Serialize)]
struct ObservationLine<'a> {
    /// Seconds on the host's monotonic clock, as in `samples.jsonl`.
    t: f64,
    kind: ObservationKind,
    /// The step or the collector.
    source: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<&'a str>,
    outcome: ObservationOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    labels: IndexMap<String, String>,
    metrics: IndexMap<String, f64>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    lower_bounds: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    absent: IndexMap<String, String>,
}

/// The log of one run. The default one discards everything, for steps that are part of no run.
#[derive(Default)]
pub struct ObservationLog(Mutex<ObservationLogState>);

#[derive(Default)]
struct ObservationLogState {
    /// Where the file is to be, until it has been created.
    path: Option<PathBuf>,
    /// `None` before the first observation, and after an error.
    file: Option<BufWriter<File>>,
    lines: usize,
    error: Option<ObservationLogError>,
}

impl ObservationLog {
    /// The file is created with the first observation.
    pub fn in_folder(run_dir: &Path) -> Self {
        Self(Mutex::new(ObservationLogState {
            path: Some(run_dir.join("observations.jsonl")),
            ..ObservationLogState::default()
        }))
    }

    pub fn append(&self, source: &str, phase: Option<&str>, observation: &Observation) {
        let state = &mut *lock(&self.0);
        if let Some(path) = state.path.take() {
            match File::create(path) {
                Ok(file) => state.file = Some(BufWriter::new(file)),
                Err(error) => state.error = Some(error.into()),
            }
        }
        let Some(file) = &mut state.file else {
            return;
        };
        if state.lines == MAX_LINES {
            state.error = Some(ObservationLogError::TooManyLines);
            return;
        }
        state.lines += 1;
        if let Err(error) = write_line(file, source, phase, observation) {
            state.error = Some(error.into());
            state.file = None;
        }
    }

    /// Writes what is buffered and closes the file. An error says that the file is incomplete.
    pub fn finish(&self) -> Result<(), ObservationLogError> {
        let state = std::mem::take(&mut *lock(&self.0));
        if let Some(mut file) = state.file {
            file.flush()?;
        }
        match state.error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

fn write_line(
    file: &mut impl Write,
    source: &str,
    phase: Option<&str>,
    observation: &Observation,
) -> io::Result<()> {
    let mut labels = observation.labels.clone();
    if let Some(length) = observation.prompt_length {
        labels.insert("prompt_length".into(), length.to_string());
    }
    // Labels and reasons come from the app, so they are the texts that may hold a secret.
    for value in labels.values_mut() {
        *value = secret::redact_truncated(value);
    }
    let reason = observation.reason.as_deref().map(secret::redact);
    let mut readings: Readings = observation.readings.iter().cloned().collect();
    // A request's labels say which shares it counts towards.
    if observation.kind == ObservationKind::Load {
        for (name, reading) in &observation.averaged {
            readings.insert(name.clone(), reading.clone());
        }
    }
    readings.redact();
    let line = ObservationLine {
        t: observation.at.seconds(),
        kind: observation.kind,
        source,
        phase,
        outcome: observation.outcome,
        reason: reason.as_deref(),
        labels,
        metrics: readings.metrics,
        lower_bounds: readings.lower_bounds,
        absent: readings.absent,
    };
    serde_json::to_writer(&mut *file, &line)?;
    file.write_all(b"\n")
}
