//! Reads a run's `samples.jsonl`, from which reports draw timelines.

use std::io::{BufRead, BufReader};
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Deserialize)]
struct SampleLine {
    /// Seconds on the host's monotonic clock.
    t: f64,
    values: IndexMap<String, Option<f64>>,
}

/// The `[time, value]` points of each sampled quantity.
///
/// No verdict depends on the samples, so a missing file or an unreadable line only leaves points
/// out of a chart.
pub fn read_samples(run_dir: &Path) -> IndexMap<String, Vec<[f64; 2]>> {
    let mut series: IndexMap<String, Vec<[f64; 2]>> = IndexMap::new();
    let Ok(file) = super::regular_file::open(&run_dir.join("samples.jsonl")) else {
        return series;
    };
    for line in BufReader::new(file).lines().map_while(Result::ok) {
        let Ok(sample) = serde_json::from_str::<SampleLine>(&line) else {
            continue;
        };
        for (name, value) in sample.values {
            let points = series.entry(name).or_default();
            if let Some(value) = value {
                points.push([sample.t, value]);
            }
        }
    }
    series
}
