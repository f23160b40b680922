//! The values that one run measured, and the reasons for those that are incomplete or missing.

use std::fmt::Display;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One run's result for one metric. Anything short of a full measurement carries its reason.
///
/// Readings are stored, so this is where a collector's typed reason is put into words.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Exact(f64),
    /// A lower bound: part of the quantity is known to be missing from the value.
    AtLeast(f64, String),
    /// A value from only some of the requests or events, because the others gave none. The true
    /// value may be on either side of it.
    Partial(f64, String),
    Absent(String),
}

impl Reading {
    pub fn absent(reason: impl Display) -> Self {
        Self::Absent(reason.to_string())
    }

    /// `value` as a lower bound if there is a reason why it is incomplete, and otherwise as exact.
    pub fn lower_bound_if(value: f64, reason: Option<impl Display>) -> Self {
        match reason {
            Some(reason) => Self::AtLeast(value, reason.to_string()),
            None => Self::Exact(value),
        }
    }

    /// Converts the value, and keeps the reason.
    pub fn map(self, convert: impl Fn(f64) -> f64) -> Self {
        match self {
            Self::Exact(value) => Self::Exact(convert(value)),
            Self::AtLeast(value, reason) => Self::AtLeast(convert(value), reason),
            Self::Partial(value, reason) => Self::Partial(convert(value), reason),
            Self::Absent(reason) => Self::Absent(reason),
        }
    }

    /// Why the reading is not exact.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Exact(_) => None,
            Self::AtLeast(_, reason) | Self::Partial(_, reason) | Self::Absent(reason) => {
                Some(reason)
            }
        }
    }

    pub fn value(&self) -> Option<f64> {
        match self {
            Self::Exact(value) | Self::AtLeast(value, _) | Self::Partial(value, _) => Some(*value),
            Self::Absent(_) => None,
        }
    }
}

impl<Reason: Display> From<Result<f64, Reason>> for Reading {
    fn from(result: Result<f64, Reason>) -> Self {
        match result {
            Ok(value) => Self::Exact(value),
            Err(reason) => Self::absent(reason),
        }
    }
}

/// The readings of one run, by metric name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Readings {
    /// The values, in base units. A metric that was not measured is not listed here.
    pub metrics: IndexMap<String, f64>,
    /// The metrics whose value is known to be incomplete, each with the reason.
    #[serde(default)]
    pub lower_bounds: IndexMap<String, String>,
    /// The metrics whose value comes from only some of the requests or events, each with the reason.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub partial: IndexMap<String, String>,
    /// The metrics that have no value, each with the reason.
    #[serde(default)]
    pub absent: IndexMap<String, String>,
}

impl Readings {
    /// Adds a reading. JSON cannot hold infinity or NaN, so such a value is stored as absent.
    pub fn insert(&mut self, name: String, reading: Reading) {
        match reading {
            Reading::Exact(value) | Reading::AtLeast(value, _) | Reading::Partial(value, _)
                if !value.is_finite() =>
            {
                let reason = "the value is not a finite number";
                self.absent.insert(name, reason.into());
            }
            Reading::Exact(value) => {
                self.metrics.insert(name, value);
            }
            Reading::AtLeast(value, reason) => {
                self.metrics.insert(name.clone(), value);
                self.lower_bounds.insert(name, reason);
            }
            Reading::Partial(value, reason) => {
                self.metrics.insert(name.clone(), value);
                self.partial.insert(name, reason);
            }
            Reading::Absent(reason) => {
                self.absent.insert(name, reason);
            }
        }
    }

    /// Replaces the reading called `name`, along with its reason.
    pub fn replace(&mut self, name: &str, reading: Reading) {
        self.metrics.shift_remove(name);
        self.lower_bounds.shift_remove(name);
        self.partial.shift_remove(name);
        self.absent.shift_remove(name);
        self.insert(name.into(), reading);
    }

    /// The names of all the readings, including the absent ones.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.metrics.keys().chain(self.absent.keys())
    }

    /// Whether there is a reading called `name`, even an absent one.
    pub fn contains(&self, name: &str) -> bool {
        self.metrics.contains_key(name) || self.absent.contains_key(name)
    }

    pub fn get(&self, name: &str) -> Reading {
        if let Some(&value) = self.metrics.get(name) {
            return match self.partial.get(name) {
                Some(reason) => Reading::Partial(value, reason.clone()),
                None => Reading::lower_bound_if(value, self.lower_bounds.get(name)),
            };
        }
        match self.absent.get(name) {
            Some(reason) => Reading::absent(reason),
            None => Reading::absent("it was not measured"),
        }
    }
}

impl<Name: Into<String>> FromIterator<(Name, Reading)> for Readings {
    fn from_iter<I: IntoIterator<Item = (Name, Reading)>>(named_readings: I) -> Self {
        let mut readings = Self::default();
        for (name, reading) in named_readings {
            readings.insert(name.into(), reading);
        }
        readings
    }
}
