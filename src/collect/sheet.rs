//! Where instruments write down what they found in one window.

use crate::platform::Moment;
use crate::results::{ProcessRow, Reading};

use super::series;

#[derive(Clone, Debug)]
pub struct Window {
    pub opened: Moment,
    pub closed: Moment,
}

impl Window {
    /// From before the run began until after it ended.
    pub fn whole_run() -> Self {
        Self { opened: Moment::default(), closed: Moment::now() }
    }

    pub fn contains(&self, at: Moment) -> bool {
        (self.opened..=self.closed).contains(&at)
    }
}

/// Names here lack the phase.
#[derive(Default)]
pub struct Sheet {
    pub readings: Vec<(String, Reading)>,
    pub processes: Vec<ProcessRow>,
    pub notes: Vec<String>,
}

impl Sheet {
    pub fn put(&mut self, name: impl Into<String>, reading: Reading) {
        self.readings.push((name.into(), reading));
    }

    /// Collapses many values. `why_none` is the reason if there are none.
    pub fn put_series(&mut self, name: &str, values: &[f64], why_none: &str) {
        self.readings.extend(series::readings(name, values, why_none));
    }
}
