//! Compares two manifests: what changed, which changes a reviewer must not miss, and whether their
//! results can still be compared.

mod canonical;
mod change;
mod comparability;
mod differences;
mod find_changes;
mod warning;
mod warning_rules;

pub use comparability::{launch_changes, method_changes};
pub use differences::{Differences, between};
