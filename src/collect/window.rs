//! A measurement window, and the readings that collectors and steps add for it.

use std::fmt::Display;

use super::series::{self, SeriesAbsence};
use crate::platform::Moment;
use crate::results::{ProcessRow, Reading};
use crate::units::Unit;

/// The period that a set of readings describes. Both ends are part of it.
#[derive(Clone, Debug)]
pub struct TimeWindow {
    pub opened: Moment,
    pub closed: Moment,
}

impl TimeWindow {
    /// A window from before the run began until now.
    pub fn whole_run() -> Self {
        Self {
            opened: Moment::default(),
            closed: Moment::now(),
        }
    }

    pub fn contains(&self, at: Moment) -> bool {
        (self.opened..=self.closed).contains(&at)
    }
}

/// Everything that was measured in one window. Metric names here lack the phase.
#[derive(Default)]
pub struct WindowReadings {
    pub readings: Vec<(String, Reading)>,
    /// The individual values behind each series, with `None` for each one that is not exact.
    pub series: Vec<(String, Vec<Option<f64>>)>,
    /// The breakdown of the tree's usage by process name.
    pub processes: Vec<ProcessRow>,
    /// Remarks about how the window was measured, for the run's record.
    pub notes: Vec<String>,
    /// The units of the readings whose unit is known only once their source has been read.
    pub units: Vec<(String, Unit)>,
}

impl WindowReadings {
    pub fn add_reading(&mut self, name: impl Into<String>, reading: Reading) {
        self.readings.push((name.into(), reading));
    }

    /// Removes the readings and the series whose name is `unwanted`.
    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        self.readings.retain(|(name, _)| !unwanted(name));
        self.series.retain(|(name, _)| !unwanted(name));
        self.units.retain(|(name, _)| !unwanted(name));
    }

    pub fn append(&mut self, other: Self) {
        self.readings.extend(other.readings);
        self.series.extend(other.series);
        self.processes.extend(other.processes);
        self.notes.extend(other.notes);
        self.units.extend(other.units);
    }

    pub fn get(&self, name: &str) -> Option<&Reading> {
        let (_, reading) = self.readings.iter().find(|(other, _)| other == name)?;
        Some(reading)
    }

    /// Replaces the reading called `name` with what `change` makes of it.
    pub fn update(&mut self, name: &str, change: impl FnOnce(Reading) -> Reading) {
        if let Some((_, reading)) = self.readings.iter_mut().find(|(other, _)| other == name) {
            *reading = change(reading.clone());
        }
    }

    /// Keeps `values`, and adds the readings that summarise them (see [`series`]).
    pub fn add_series(&mut self, name: &str, values: &[f64], reason_if_empty: impl Display) {
        let entries: Vec<Reading> = values.iter().copied().map(Reading::Exact).collect();
        let entries: Vec<&Reading> = entries.iter().collect();
        self.add_series_entries(name, &entries, reason_if_empty);
    }

    /// Like [`add_series`](Self::add_series), where some values may be missing or incomplete.
    pub fn add_series_entries(
        &mut self,
        name: &str,
        entries: &[&Reading],
        reason_if_empty: impl Display,
    ) {
        let summary = series::readings(name, entries, reason_if_empty);
        self.readings.extend(summary);
        let exact_value = |entry: &&Reading| match entry {
            Reading::Exact(value) => Some(*value),
            _ => None,
        };
        let values = entries.iter().map(exact_value).collect();
        self.series.push((name.into(), values));
    }

    /// Adds the series if its values are known. Otherwise all of its metrics are absent, even the
    /// count, because "unknown" is not the same as "none".
    pub fn add_series_or_absent(&mut self, name: &str, values: Result<Vec<f64>, impl Display>) {
        match values {
            Ok(values) => self.add_series(name, &values, SeriesAbsence::NoValue),
            Err(reason) => self.add_absent_series(name, reason),
        }
    }

    pub fn add_absent_series(&mut self, name: &str, reason: impl Display) {
        for metric_name in series::metric_names(name) {
            self.add_reading(metric_name, Reading::absent(&reason));
        }
    }
}
