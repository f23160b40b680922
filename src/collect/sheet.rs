//! Where instruments write down what they found in one window.

use crate::platform::Moment;
use crate::results::{ProcessRow, Reading};

use super::series;

#[derive(Clone, Debug)]
pub struct TimeWindow {
    pub opened: Moment,
    pub closed: Moment,
}

impl TimeWindow {
    /// From before the run began until after it ended.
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

/// Names here lack the phase.
#[derive(Default)]
pub struct WindowReadings {
    pub readings: Vec<(String, Reading)>,
    /// The single values behind each series, with a hole for each that is missing.
    pub series: Vec<(String, Vec<Option<f64>>)>,
    pub processes: Vec<ProcessRow>,
    pub notes: Vec<String>,
}

impl WindowReadings {
    pub fn add_reading(&mut self, name: impl Into<String>, reading: Reading) {
        self.readings.push((name.into(), reading));
    }

    /// Collapses many values. `why_none` is the reason if there are none.
    pub fn add_series(&mut self, name: &str, values: &[f64], why_none: &str) {
        self.add_series_with_gaps(name, values.iter().copied().map(Some).collect(), why_none);
    }

    pub fn add_series_with_gaps(&mut self, name: &str, values: Vec<Option<f64>>, why_none: &str) {
        let known: Vec<f64> = values.iter().flatten().copied().collect();
        self.readings
            .extend(series::readings(name, &known, why_none));
        self.series.push((name.into(), values));
    }

    /// Collapses many values, unless there is a reason why they are not known. Then not even their count is.
    pub fn add_series_or_absent(&mut self, name: &str, values: Result<Vec<f64>, String>) {
        match values {
            Ok(values) => self.add_series(name, &values, "there was no value"),
            Err(why) => {
                let names = series::readings(name, &[], &why)
                    .into_iter()
                    .map(|(name, _)| name);
                self.readings
                    .extend(names.map(|name| (name, Reading::Absent(why.clone()))));
            }
        }
    }
}
