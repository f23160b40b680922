//! The course of one quantity over a window, from many samples.

use super::error::GpuSampleError;
use crate::collect::time_weighted::HeldValue;
use crate::collect::timestamped::Timed;
use crate::collect::window::TimeWindow;
use crate::platform::Moment;

/// Keeps only the samples whose value differs from the one before.
#[derive(Default)]
pub struct GpuTimeline {
    changes: Vec<Timed<f64>>,
    /// How many samples were taken, including those that failed.
    pub sample_count: usize,
    pub failure_count: usize,
    pub first_failure: Option<GpuSampleError>,
}

impl GpuTimeline {
    pub fn add(&mut self, at: Moment, result: Result<f64, GpuSampleError>) {
        self.sample_count += 1;
        match result {
            Ok(value) if self.changes.last().is_some_and(|last| last.value == value) => {}
            Ok(value) => self.changes.push(Timed { at, value }),
            Err(error) => {
                self.failure_count += 1;
                self.first_failure.get_or_insert(error);
            }
        }
    }

    /// The values during `window`, in order. The first value is taken to hold from the start.
    pub fn values_in(&self, window: &TimeWindow) -> Vec<HeldValue> {
        let mut values = Vec::new();
        let mut start = window.opened;
        for (index, change) in self.changes.iter().enumerate() {
            let next = self.changes.get(index + 1);
            let end = next.map_or(window.closed, |next| next.at.min(window.closed));
            if end > start {
                values.push(HeldValue {
                    value: change.value,
                    duration: end - start,
                });
                start = end;
            }
        }
        values
    }
}
