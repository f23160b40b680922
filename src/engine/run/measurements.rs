//! Accumulates what a run measures, from all its windows, collectors and steps.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use indexmap::IndexMap;

use super::step_runner::StepRunner;
use crate::collect::{TimeWindow, WindowReadings};
use crate::results::{Metric, Readings, WindowRecord};
use crate::units::Unit;

/// The single values behind each metric that has many, such as the latency of each request, by
/// the metric's full name. A value that is missing is `None`, so that two series stay aligned.
pub type SeriesByMetric = IndexMap<String, Vec<Option<f64>>>;

/// Something that the engine wants a reader to know, although it does not change the run's status.
#[derive(Debug, thiserror::Error)]
pub enum RunNote {
    #[error("the runner shared the app's CPUs, because no other CPU is available")]
    SharedCpus,
    #[error("samples.jsonl is incomplete: {0}")]
    SampleLogIncomplete(Arc<io::Error>),
}

/// What a run has measured so far.
#[derive(Default)]
pub struct RunMeasurements {
    pub readings: Readings,
    pub series: SeriesByMetric,
    /// The units that only the sources could tell, by the metric's full name.
    pub units: IndexMap<String, Unit>,
    pub windows: Vec<WindowRecord>,
    pub notes: Vec<String>,
    /// The CPUs and memory nodes that the kernel gave the app.
    pub placement: Option<String>,
    /// The code with which a run to exit ended successfully.
    pub exit_code: i32,
}

impl RunMeasurements {
    /// Adds the readings of one window, with `phase` put in front of their names.
    pub fn add_readings(&mut self, phase: Option<&str>, window: WindowReadings) {
        for (name, reading) in window.readings {
            self.readings
                .insert(Metric::full_name(phase, &name), reading);
        }
        for (name, values) in window.series {
            self.series.insert(Metric::full_name(phase, &name), values);
        }
        for (name, unit) in window.units {
            self.units.insert(Metric::full_name(phase, &name), unit);
        }
        self.notes.extend(window.notes);
    }

    /// Takes over what the steps outside any phase, such as `setup`, have measured.
    pub fn add_step_readings(&mut self, step_runner: &StepRunner) {
        let mut readings = WindowReadings::default();
        step_runner.drain_readings(&TimeWindow::whole_run(), &mut readings);
        self.add_readings(None, readings);
    }

    /// Notes are stored, so this is where a typed note is put into words.
    pub fn add_note(&mut self, note: impl Display) {
        self.notes.push(note.to_string());
    }
}
