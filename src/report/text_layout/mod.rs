//! Lays out sentences and tables for a terminal. No line is wider than `MAX_WIDTH`, and nothing is
//! cut off to achieve that.

mod columns;
mod table_text;
mod wrap;

pub use table_text::table_text;
pub use wrap::{list_text, paragraph};

/// The width is fixed, so that a command prints the same in a terminal and in the log of a CI job.
const MAX_WIDTH: usize = 100;
