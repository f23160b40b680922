//! What a polled collector reads for one metric at one sample.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::results::Metric;
use crate::units::Unit;

/// How the values of a polled metric become readings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PolledValueKind {
    /// A total that only grows, such as requests served. The reading is its increase per second.
    Counter,
    /// A value that goes up and down, such as a queue's length. The reading is its median.
    Level,
}

impl PolledValueKind {
    pub fn counter_if(is_counter: bool) -> Self {
        if is_counter {
            Self::Counter
        } else {
            Self::Level
        }
    }

    /// `metric`, whose unit is that of the values, as the metric of their readings.
    pub fn reading_metric(self, metric: Metric) -> Metric {
        Metric {
            unit: self.reading_unit(&metric.unit),
            time_averaged: self == Self::Counter,
            ..metric
        }
    }

    /// The unit of the readings, for values that are read in `unit`.
    pub fn reading_unit(self, unit: &Unit) -> Unit {
        match self {
            Self::Counter => unit.per_second(),
            Self::Level => unit.clone(),
        }
    }
}

impl Display for PolledValueKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Counter => "counter",
            Self::Level => "gauge",
        })
    }
}

/// One of the metrics that a probe reads.
pub struct PolledMetric {
    pub name: String,
    /// The unit of its values, if only the source can say which kind they are. The unit of the
    /// readings then goes into the run's record, because the declared one was a guess.
    pub unit_if_kind_unknown: Option<Unit>,
}

impl PolledMetric {
    pub fn of_known_kind(name: String) -> Self {
        Self {
            name,
            unit_if_kind_unknown: None,
        }
    }
}

/// Why a value could not be read, or not all of it.
pub trait ProbeError: Display + Send {
    /// Whether an app that is still starting, or is exiting, would cause this.
    fn may_mean_app_is_down(&self) -> bool;

    /// Whether the source gave no answer within its time limit.
    fn is_timeout(&self) -> bool {
        false
    }
}

pub struct PolledValue<E> {
    pub kind: PolledValueKind,
    /// Whether neither the manifest nor the source stated the kind.
    pub kind_is_guessed: bool,
    /// The values that add up to this one, by the name of their time series. They are kept apart
    /// because their sum would hide that one of them was reset or has vanished.
    pub parts: BTreeMap<String, f64>,
    /// Why some parts may be missing.
    pub doubt: Option<E>,
}

impl<E> PolledValue<E> {
    /// A value that has no parts.
    pub fn single(kind: PolledValueKind, value: f64) -> Self {
        Self {
            kind,
            kind_is_guessed: false,
            parts: BTreeMap::from([(String::new(), value)]),
            doubt: None,
        }
    }

    pub fn total(&self) -> f64 {
        self.parts.values().sum()
    }
}
