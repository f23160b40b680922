//! The real binary, used as its users use it. Needs nothing but a POSIX shell.

mod accuracy;
mod collectors;
mod derived;
mod llm;
mod sources;
mod failures;
mod guards;
mod manifest;
mod project;
mod results;
mod runs;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod teardown;
