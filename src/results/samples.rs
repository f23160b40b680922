//! Reads the values over time in a run's `samples.jsonl` and `observations.jsonl`, from which
//! reports draw timelines.
//!
//! No verdict depends on them, so a missing file or an unreadable line only leaves points out of a
//! chart.

use std::io::{BufRead, BufReader};
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::metric::Metric;

/// The points of each quantity, by its name without a phase.
pub type TimeSeries = IndexMap<String, Vec<TimePoint>>;

#[derive(Clone, Copy)]
pub struct TimePoint {
    /// Seconds on the host's monotonic clock.
    pub time: f64,
    pub value: f64,
    /// Whether it was sampled as a window opened. A rate then covers the time before the window.
    pub opens_window: bool,
}

#[derive(Deserialize)]
struct SampleLine {
    t: f64,
    values: IndexMap<String, Option<f64>>,
    edge: Option<String>,
}

#[derive(Deserialize)]
struct ObservedValuesLine {
    t: f64,
    #[serde(default)]
    labels: ObservationLabels,
    metrics: IndexMap<String, f64>,
}

#[derive(Default, Deserialize)]
struct ObservationLabels {
    prompt_length: Option<String>,
}

/// What the collectors sampled at each interval.
pub fn read_samples(run_dir: &Path) -> TimeSeries {
    let mut series = TimeSeries::new();
    for sample in readable_lines::<SampleLine>(&run_dir.join("samples.jsonl")) {
        let opens_window = sample.edge.as_deref() == Some("open");
        for (name, value) in sample.values {
            if let Some(value) = value {
                let point = TimePoint {
                    time: sample.t,
                    value,
                    opens_window,
                };
                series.entry(name).or_default().push(point);
            }
        }
    }
    series
}

/// The values of steps, requests and lines of output, for the quantities that `is_wanted` selects.
/// A request with a prompt length counts towards `NAME.LENGTH` as well as towards `NAME`.
pub fn read_observed_values(run_dir: &Path, is_wanted: impl Fn(&str) -> bool) -> TimeSeries {
    let mut series = TimeSeries::new();
    for line in readable_lines::<ObservedValuesLine>(&run_dir.join("observations.jsonl")) {
        let length = line.labels.prompt_length.and_then(|text| text.parse().ok());
        for (name, value) in line.metrics {
            let point = TimePoint {
                time: line.t,
                value,
                opens_window: false,
            };
            let name_by_length = length.map(|length| Metric::name_for_prompt_length(&name, length));
            for name in name_by_length.into_iter().chain([name]) {
                if is_wanted(&name) {
                    series.entry(name).or_default().push(point);
                }
            }
        }
    }
    // A request is written when it ends, and its time is when it started.
    for points in series.values_mut() {
        points.sort_by(|a, b| a.time.total_cmp(&b.time));
    }
    series
}

fn readable_lines<T: DeserializeOwned>(path: &Path) -> impl Iterator<Item = T> + use<T> {
    let file = super::regular_file::open(path).ok();
    let lines = file
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    lines.filter_map(|line| serde_json::from_str(&line).ok())
}
