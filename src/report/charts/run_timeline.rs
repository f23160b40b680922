//! The values over time of the run that represents an arm, and which of them were measured.

use super::chart_data::ChartData;
use crate::results::{
    Case, Metric, ResultsFolder, RunRecord, TimePoint, TimeSeries, read_observed_values,
    read_samples,
};

/// The sample that closes a window is written up to this many seconds after the window's end.
const CLOSING_SAMPLE_DELAY: f64 = 0.05;

/// With fewer measured samples than this, the first is too large a part of them to be set apart.
const MIN_SAMPLES_WITH_START_UP: usize = 4;

pub struct RunTimeline<'a> {
    pub run: &'a RunRecord,
    pub arm_index: usize,
    /// When the first window opened, on the host's monotonic clock. It is plotted as zero.
    origin: f64,
    samples: TimeSeries,
    observed: TimeSeries,
}

impl<'a> RunTimeline<'a> {
    /// Reads the arm's median run in the first of `metrics`. Single observations are kept only for
    /// the gated metrics. Returns `None` if the arm has no usable run with a measured window.
    pub fn read(
        data: &ChartData<'a>,
        case: &Case,
        arm_index: usize,
        metrics: &[&Metric],
        folder: &ResultsFolder,
    ) -> Option<Self> {
        let mut runs = data.index.usable_runs(case, data.arms[arm_index]);
        if let Some(metric) = metrics.first() {
            let value_of = |run: &RunRecord| run.readings.get(&metric.name).value().unwrap_or(0.0);
            runs.sort_by(|a, b| value_of(a).total_cmp(&value_of(b)));
        }
        let run = *runs.get(runs.len() / 2)?;
        let origin = run.windows.first()?.opened;

        let run_dir = folder.run_dir(&run.id);
        let samples = read_samples(&run_dir);
        let mut unsampled = Vec::new();
        for metric in metrics {
            let names = quantity_names(metric);
            if data.is_gated(metric, case) && !names.iter().any(|name| samples.contains_key(*name))
            {
                unsampled.extend(names);
            }
        }
        let observed = if unsampled.is_empty() {
            TimeSeries::new()
        } else {
            read_observed_values(&run_dir, |name| unsampled.contains(&name))
        };
        Some(Self {
            run,
            arm_index,
            origin,
            samples,
            observed,
        })
    }

    pub fn since_origin(&self, time: f64) -> f64 {
        time - self.origin
    }

    /// The seconds since the origin and the value of each point of `quantity`.
    pub fn line(&self, quantity: &str) -> Vec<[f64; 2]> {
        let points = self.points(quantity).into_iter();
        points
            .map(|point| [self.since_origin(point.time), point.value])
            .collect()
    }

    /// The values that a chart's scale has to fit: those inside the windows. Without a warm-up, the
    /// first sample holds the app's start-up, and is left out too.
    pub fn steady_values(&self, quantity: &str) -> Vec<f64> {
        let mut values = Vec::new();
        for point in self.points(quantity) {
            if !point.opens_window && self.is_in_window(point.time) {
                values.push(point.value);
            }
        }
        if self.samples.contains_key(quantity)
            && self.run.warmups.is_empty()
            && values.len() >= MIN_SAMPLES_WITH_START_UP
        {
            values.remove(0);
        }
        values
    }

    fn is_in_window(&self, time: f64) -> bool {
        self.run.windows.iter().any(|window| {
            let end = window.opened + window.seconds + CLOSING_SAMPLE_DELAY;
            (window.opened..=end).contains(&time)
        })
    }

    /// The sample at a window's edge can follow a periodic one by an instant, and a rate over that
    /// instant is noise. So a sample is dropped if it follows within a tenth of the mean interval.
    fn points(&self, quantity: &str) -> Vec<TimePoint> {
        let Some(samples) = self.samples.get(quantity) else {
            return self.observed.get(quantity).cloned().unwrap_or_default();
        };
        let mut points = samples.clone();
        if let [first, .., last] = samples[..] {
            let mean_interval = (last.time - first.time) / (samples.len() - 1) as f64;
            points.dedup_by(|later, earlier| later.time - earlier.time < mean_interval / 10.0);
        }
        points
    }
}

/// The quantities that `metric` may be computed from, with the closest first. For `idle.rss.max`,
/// they are `rss.max` and `rss`.
pub fn quantity_names(metric: &Metric) -> Vec<&str> {
    let name = metric.name_without_phase();
    if name == "cpu_time" {
        return vec!["cpu"];
    }
    std::iter::successors(Some(name), |name| Metric::parent_name(name)).collect()
}
