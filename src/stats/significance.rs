//! The significance level that all comparisons use.

/// The false-positive rate (α) that is allowed for one confidence interval, and for all the gates
/// of a scenario together (the family-wise error rate).
pub const SIGNIFICANCE_LEVEL: f64 = 0.05;
