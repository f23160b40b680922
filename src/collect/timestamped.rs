//! Values with the time at which they were observed.

use crate::platform::Moment;

/// Limits the memory of the collectors that keep a value for each line of output.
pub const MAX_VALUES: usize = 2_000_000;

/// A value and its time. The time later decides which window the value belongs to.
pub struct Timed<T> {
    pub at: Moment,
    pub value: T,
}
