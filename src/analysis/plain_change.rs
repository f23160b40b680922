//! The plain change between two values, without a confidence interval.

/// How far one value is from another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LevelChange {
    /// A fraction of the first value.
    Relative(f64),
    /// A difference in the metric's unit, because a ratio to the first value would mean nothing.
    Absolute(f64),
}

impl LevelChange {
    /// The change is relative if `from` is positive and `to` is not negative, and absolute otherwise.
    pub fn between(from: f64, to: f64) -> Self {
        if from > 0.0 && to >= 0.0 {
            Self::Relative(to / from - 1.0)
        } else {
            Self::Absolute(to - from)
        }
    }
}
