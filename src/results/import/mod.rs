//! Reads the output of other benchmark tools, so that `runner compare` can judge it.
//!
//! Each tool has a file that turns its format into rows. `read` detects the format, and `pair`
//! groups the rows of two files into the same cases and turns them into runs and metrics.

mod criterion;
mod go;
mod google_benchmark;
mod hyperfine;
mod json_fields;
mod json_lines;
mod llama_bench;
mod name_heuristics;
mod pair;
mod read;
mod row;
mod runs;

pub use pair::{LabelDifference, PairedImports, pair};
pub use read::read;
