//! Imports Go's benchmark data format, which `go test -bench` prints.
//!
//! The format is defined at <https://go.dev/design/14313-benchmark-format>. It has results of the
//! form `BenchmarkName ITERATIONS VALUE UNIT …`, configuration lines of the form `key: value` that
//! describe the results below them, and `Unit` lines.

mod line;
mod reader;
mod units;

pub use line::has_benchmark;
pub use reader::parse;
