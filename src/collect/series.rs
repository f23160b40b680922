//! Many values in one run, collapsed to the one value for each metric that a run may contribute.

use crate::results::{Better, Metric, Reading};
use crate::stats::{median, quantile};
use crate::units::Unit;

type Collapse = fn(&[f64]) -> Option<f64>;

const PARTS: [(&str, &str, Collapse); 4] = [
    ("first", "the first", |values| values.first().copied()),
    ("rest", "the median after the first", |values| {
        median(values.get(1..)?)
    }),
    ("p95", "the 95th percentile", |values| {
        quantile(values, 0.95)
    }),
    ("max", "the largest", |values| quantile(values, 1.0)),
];

/// `median` itself, then the other metrics that its values give.
pub fn metrics(median: Metric) -> Vec<Metric> {
    let part = |suffix: &str, what: &str| Metric {
        name: format!("{}.{suffix}", median.name),
        source: format!("{what} of the values of {}", median.name),
        detail: true,
        work: false,
        ..median.clone()
    };
    let parts = PARTS.map(|(suffix, what, _)| part(suffix, what));
    let count = Metric {
        unit: Unit::count(),
        better: Better::Higher,
        deterministic: false,
        ..part("count", "the number")
    };
    [median.clone()]
        .into_iter()
        .chain(parts)
        .chain([count])
        .collect()
}

pub fn readings(name: &str, values: &[f64], why_none: &str) -> Vec<(String, Reading)> {
    let why = if values.is_empty() {
        why_none
    } else {
        "there was only one value"
    };
    let reading =
        |value: Option<f64>| value.map_or_else(|| Reading::Absent(why.into()), Reading::Exact);
    let parts =
        PARTS.map(|(suffix, _, collapse)| (format!("{name}.{suffix}"), reading(collapse(values))));
    let count = (format!("{name}.count"), Reading::Exact(values.len() as f64));
    [(name.to_owned(), reading(median(values)))]
        .into_iter()
        .chain(parts)
        .chain([count])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(of: &[f64]) -> Vec<Option<f64>> {
        readings("wake", of, "none")
            .iter()
            .map(|(_, reading)| reading.value())
            .collect()
    }

    #[test]
    fn the_first_value_stands_apart_from_the_rest() {
        let found = values(&[103.0, 1.0, 3.0, 2.0, 3.0])
            .into_iter()
            .map(|value| value.unwrap().round());
        assert_eq!(
            found.collect::<Vec<_>>(),
            [3.0, 103.0, 3.0, 83.0, 103.0, 5.0]
        );
        assert_eq!(values(&[7.0])[2], None);
        assert_eq!(values(&[]), [None, None, None, None, None, Some(0.0)]);
    }
}
