//! The `min` and `max` keys, which gates and checks use to limit the value of a metric.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::{Quantity, Unit, UnitMismatch, format_value};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Bound {
    /// The highest allowed value of the metric.
    pub max: Option<Quantity>,
    /// The lowest allowed value of the metric.
    pub min: Option<Quantity>,
}

/// Why a bound cannot be applied to a metric.
#[derive(Debug, thiserror::Error)]
pub enum BoundError {
    /// The limit under `key` cannot be converted to the metric's unit.
    #[error("{error}")]
    WrongUnit {
        key: &'static str,
        error: UnitMismatch,
    },
    #[error("`min` cannot be greater than `max`")]
    MinAboveMax,
}

impl BoundError {
    /// The key to underline: `min` or `max`.
    pub fn key(&self) -> &'static str {
        match self {
            Self::WrongUnit { key, .. } => key,
            Self::MinAboveMax => "min",
        }
    }
}

impl Bound {
    /// Whether neither limit is given.
    pub fn is_empty(&self) -> bool {
        self.max.is_none() && self.min.is_none()
    }

    /// The lower and the upper limit in `unit`. A limit that is not given is infinite.
    pub fn limits(&self, unit: &Unit) -> Result<(f64, f64), BoundError> {
        let min = match &self.min {
            Some(limit) => convert_limit("min", limit, unit)?,
            None => f64::NEG_INFINITY,
        };
        let max = match &self.max {
            Some(limit) => convert_limit("max", limit, unit)?,
            None => f64::INFINITY,
        };
        if min <= max {
            Ok((min, max))
        } else {
            Err(BoundError::MinAboveMax)
        }
    }

    /// The bound in words, such as "at least 1 MB and at most 5 MB".
    pub fn describe(&self, unit: &Unit) -> String {
        let mut parts = Vec::new();
        if let Some(min) = &self.min {
            parts.push(format!("at least {}", format_value(min.value, unit)));
        }
        if let Some(max) = &self.max {
            parts.push(format!("at most {}", format_value(max.value, unit)));
        }
        parts.join(" and ")
    }
}

fn convert_limit(key: &'static str, limit: &Quantity, unit: &Unit) -> Result<f64, BoundError> {
    limit
        .value_in(unit)
        .map_err(|error| BoundError::WrongUnit { key, error })
}
