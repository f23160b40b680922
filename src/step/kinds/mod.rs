//! The kinds of step, one module for each value of a step's `kind` key.
//!
//! A kind's struct is its table in the manifest. The doc comments on such a struct and on its
//! fields become descriptions in the schema, so notes for developers are plain `//` comments there.

pub mod exec;
pub mod file;
pub mod http;
pub mod input_idle;
pub mod llm;
pub mod log;
pub mod signal;
pub mod sleep;
pub mod window;
