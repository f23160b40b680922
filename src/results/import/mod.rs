//! Reads the output of other benchmark tools, so that `runner compare` can judge it.
//!
//! Each tool has a file that turns its format into rows. `read` picks the format, and `pair` groups
//! the rows of two files into the same cases and turns them into runs and metrics. `commands` does
//! that for the commands of a single hyperfine export.

mod benchmark_dotnet;
mod cargo_bench;
mod case_labels;
mod command_grid;
mod commands;
mod criterion;
mod distinct_names;
mod go;
mod google_benchmark;
mod hyperfine;
mod jmh;
mod json_fields;
mod json_file;
mod json_lines;
mod json_status;
mod limited_rows;
mod llama_bench;
mod missing_launches;
mod name_heuristics;
mod pair;
mod pytest_benchmark;
mod read;
mod repeated_reports;
mod row;
mod runs;
mod text_file;
mod tool;
mod vitest;

pub use case_labels::{LabelDifference, SplitCase};
pub use commands::{ImportedCommands, split_commands};
pub use json_status::failure_fields;
pub use pair::{PairedImports, pair};
pub use read::{ReadOptions, read};
pub use row::{CASE_LABEL, UnreadableResult};
pub use tool::BenchmarkTool;
