//! Summarising a series: the many values that one metric can have within a run.
//!
//! Values within a run are not independent, so a run contributes only one value to each metric. A
//! series `NAME` gives six metrics: `NAME` itself, which is the median, and `NAME.first`,
//! `NAME.rest`, `NAME.p95`, `NAME.max` and `NAME.count`.

use std::fmt::Display;

use crate::results::{Better, Metric, Reading};
use crate::stats::{median, quantile};
use crate::units::Unit;

/// Why a statistic of a series has no value.
#[derive(Debug, thiserror::Error)]
pub enum SeriesAbsence {
    #[error("there was no value")]
    NoValue,
    #[error("there was only one value")]
    OnlyOneValue,
}

/// The statistics of a series other than its median.
#[derive(Clone, Copy, PartialEq)]
pub enum SeriesStatistic {
    First,
    /// The median of all values but the first.
    Rest,
    P95,
    Max,
    Count,
}

impl SeriesStatistic {
    const ALL: [Self; 5] = [Self::First, Self::Rest, Self::P95, Self::Max, Self::Count];

    /// The name of this statistic's metric, for the series called `series`.
    pub fn metric_name(self, series: &str) -> String {
        let suffix = match self {
            Self::First => "first",
            Self::Rest => "rest",
            Self::P95 => "p95",
            Self::Max => "max",
            Self::Count => "count",
        };
        format!("{series}.{suffix}")
    }

    fn description(self) -> &'static str {
        match self {
            Self::First => "the first",
            Self::Rest => "the median after the first",
            Self::P95 => "the 95th percentile",
            Self::Max => "the largest",
            Self::Count => "the number",
        }
    }

    /// Returns `None` if there are too few values.
    fn compute(self, values: &[f64]) -> Option<f64> {
        match self {
            Self::First => values.first().copied(),
            Self::Rest => median(values.get(1..)?),
            Self::P95 => quantile(values, 0.95),
            Self::Max => quantile(values, 1.0),
            Self::Count => Some(values.len() as f64),
        }
    }

    /// Derives this statistic's metric from the metric of the series' median.
    fn metric(self, median: &Metric) -> Metric {
        let mut metric = Metric {
            name: self.metric_name(&median.name),
            source: format!("{} of the values of {}", self.description(), median.name),
            detail: true,
            work: false,
            ..median.clone()
        };
        if self == Self::Count {
            metric.unit = Unit::count();
            metric.better = Better::Higher;
            metric.deterministic = false;
        }
        metric
    }
}

/// All the metrics of a series, given the metric of its median, which comes first.
pub fn metrics(median: Metric) -> Vec<Metric> {
    let statistics = SeriesStatistic::ALL.map(|statistic| statistic.metric(&median));
    let mut metrics = vec![median];
    metrics.extend(statistics);
    metrics
}

/// The names of all the metrics of the series called `name`.
pub fn metric_names(name: &str) -> Vec<String> {
    let mut names = vec![name.to_owned()];
    names.extend(SeriesStatistic::ALL.map(|statistic| statistic.metric_name(name)));
    names
}

/// A reading for each metric of the series called `name`. With no values, the count is 0 and the
/// others are absent for `reason_if_empty`.
pub fn readings(
    name: &str,
    values: &[f64],
    reason_if_empty: impl Display,
) -> Vec<(String, Reading)> {
    let to_reading = |value: Option<f64>| match value {
        Some(value) => Reading::Exact(value),
        None if values.is_empty() => Reading::absent(&reason_if_empty),
        None => Reading::absent(SeriesAbsence::OnlyOneValue),
    };
    let mut readings = vec![(name.to_owned(), to_reading(median(values)))];
    for statistic in SeriesStatistic::ALL {
        let reading = to_reading(statistic.compute(values));
        readings.push((statistic.metric_name(name), reading));
    }
    readings
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The median, first, rest, p95, max and count of `values`, rounded.
    fn summary(values: &[f64]) -> Vec<Option<f64>> {
        readings("wake", values, "none")
            .iter()
            .map(|(_, reading)| reading.value().map(f64::round))
            .collect()
    }

    #[test]
    fn the_first_value_is_reported_apart_from_the_rest() {
        assert_eq!(
            summary(&[103.0, 1.0, 3.0, 2.0, 3.0]),
            [3.0, 103.0, 3.0, 83.0, 103.0, 5.0].map(Some)
        );
    }

    #[test]
    fn statistics_without_enough_values_are_absent() {
        let seven = Some(7.0);
        assert_eq!(
            summary(&[7.0]),
            [seven, seven, None, seven, seven, Some(1.0)]
        );
        assert_eq!(summary(&[]), [None, None, None, None, None, Some(0.0)]);
    }
}
