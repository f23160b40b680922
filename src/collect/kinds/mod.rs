//! The kinds of collector, one module for each value of a collector's `kind` key.
//!
//! A kind's struct is its table in the manifest. The doc comments on such a struct and on its
//! fields become descriptions in the schema, so notes for developers are plain `//` comments there.

pub mod command;
pub mod energy;
pub mod file;
pub mod gpu;
pub mod json;
pub mod latency;
pub mod log;
pub mod process;
pub mod prometheus;
