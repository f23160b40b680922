//! Lays out sentences and tables for a terminal. No line is wider than `MAX_WIDTH`, and nothing is
//! cut off to achieve that.

mod columns;
mod table_text;
mod wrap;

pub use table_text::table_text;
pub use wrap::{list_text, paragraph};
