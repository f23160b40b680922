//! Imports the text that `cargo bench` prints: that of libtest's `#[bench]`, criterion's own, and
//! criterion's `--output-format bencher`.
//!
//! A result sums up one launch, so it becomes one row. A file has several launches if the output of
//! several runs was appended to it.

mod binaries;
mod ignored_tests;
mod line;
mod measurement;
mod reader;

pub use ignored_tests::remove_ignored_tests;
pub use line::has_benchmark;
pub use reader::parse;
