//! How two arms differ in the work that they did.

use std::fmt;

use crate::units::{Unit, format_value};

/// The amounts of an arm and the baseline in a metric that counts work, displayed as in
/// "output_tokens is 90 tokens against 140 tokens".
#[derive(Clone, Debug)]
pub struct WorkDifference {
    pub metric: String,
    pub unit: Unit,
    pub arm_amount: f64,
    pub baseline_amount: f64,
}

impl fmt::Display for WorkDifference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} is {} against {}",
            self.metric,
            format_value(self.arm_amount, &self.unit),
            format_value(self.baseline_amount, &self.unit)
        )
    }
}
