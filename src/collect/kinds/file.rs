//! The `file` collector, which measures how fast a file or a folder grows.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::collect::error::CollectorStartError;
use crate::collect::kind::{CollectorKind, MetricContext, RawSample, RunningCollector};
use crate::collect::window::WindowReadings;
use crate::platform::{Capabilities, Moment};
use crate::results::{Metric, Reading};
use crate::step::StepContext;
use crate::template::PathTemplate;
use crate::units::Unit;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct FileCollector {
    /// The file or folder to watch. The size of a folder is the total size of its files. The path
    /// need not exist at the start.
    path: PathTemplate,
}

/// Why a reading is absent or only a lower bound.
#[derive(Debug, thiserror::Error)]
enum FileSizeProblem {
    #[error(transparent)]
    Unreadable(walkdir::Error),
    #[error("the path did not exist")]
    Missing,
    #[error("the size decreased between two samples, so the growth in that interval is unknown")]
    Shrank,
}

impl CollectorKind for FileCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let source = format!("the size of {}", self.path.source());
        let growth_rate = Metric::new(name, Unit::bytes().per_second(), &source);
        let final_size = Metric {
            detail: true,
            ..Metric::new(format!("{name}.size"), Unit::bytes(), source)
        };
        vec![growth_rate, final_size]
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        Ok(Box::new(RunningFileCollector {
            name: name.into(),
            path: self.path.render(&context.scope)?,
            last_size: None,
            growth: FileGrowth::default(),
        }))
    }
}

/// What has happened to the path since the window opened.
#[derive(Default)]
struct FileGrowth {
    window_opened: Moment,
    /// The sum of the increases from each sample to the next.
    added_bytes: u64,
    /// Whether the path existed at any sample.
    existed: bool,
    /// Whether the size ever decreased, as it does when a log is rotated.
    shrank: bool,
    /// The latest error in reading a size. Any such error makes the readings absent.
    read_error: Option<FileSizeProblem>,
}

struct RunningFileCollector {
    name: String,
    path: PathBuf,
    /// The size at the latest sample, or `None` if the path did not exist then.
    last_size: Option<u64>,
    growth: FileGrowth,
}

impl RunningFileCollector {
    /// Adds up the sizes of all files at or below the path. Returns `None` if it does not exist.
    fn measure_size(&mut self) -> Option<u64> {
        let mut exists = false;
        let mut total_bytes = 0;
        for entry in walkdir::WalkDir::new(&self.path) {
            match entry.and_then(|entry| entry.metadata()) {
                Ok(metadata) => {
                    exists = true;
                    if metadata.is_file() {
                        total_bytes += metadata.len();
                    }
                }
                // The app may delete files during the walk.
                Err(error) if is_not_found(&error) => {}
                Err(error) => self.growth.read_error = Some(FileSizeProblem::Unreadable(error)),
            }
        }
        exists.then_some(total_bytes)
    }
}

fn is_not_found(error: &walkdir::Error) -> bool {
    let io_error = error.io_error();
    io_error.is_some_and(|error| error.kind() == ErrorKind::NotFound)
}

impl RunningCollector for RunningFileCollector {
    fn polls(&self) -> bool {
        true
    }

    fn sample(&mut self) -> RawSample {
        let size = self.measure_size();
        let previous_bytes = self.last_size.unwrap_or(0);
        let current_bytes = size.unwrap_or(0);
        self.last_size = size;
        self.growth.added_bytes += current_bytes.saturating_sub(previous_bytes);
        self.growth.shrank |= current_bytes < previous_bytes;
        self.growth.existed |= size.is_some();
        Some(serde_json::json!({ "size": size }))
    }

    fn open_window(&mut self, _: bool) -> RawSample {
        let sample = self.sample();
        self.growth = FileGrowth {
            window_opened: Moment::now(),
            existed: self.last_size.is_some(),
            ..FileGrowth::default()
        };
        sample
    }

    fn close_window(&mut self, readings: &mut WindowReadings) -> RawSample {
        let sample = self.sample();
        let growth = std::mem::take(&mut self.growth);
        let size = match (&growth.read_error, self.last_size) {
            (Some(error), _) => Reading::absent(error),
            (None, None) => Reading::absent(FileSizeProblem::Missing),
            (None, Some(bytes)) => Reading::Exact(bytes as f64),
        };
        readings.add_reading(&self.name, growth.bytes_per_second(Moment::now()));
        readings.add_reading(format!("{}.size", self.name), size);
        sample
    }
}

impl FileGrowth {
    fn bytes_per_second(&self, window_closed: Moment) -> Reading {
        if let Some(error) = &self.read_error {
            return Reading::absent(error);
        }
        if !self.existed {
            return Reading::absent(FileSizeProblem::Missing);
        }
        let seconds = (window_closed - self.window_opened).as_secs_f64();
        let rate = self.added_bytes as f64 / seconds;
        Reading::lower_bound_if(rate, self.shrank.then_some(FileSizeProblem::Shrank))
    }
}
