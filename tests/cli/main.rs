//! The real binary, used as its users use it. Needs nothing but a POSIX shell.

mod accuracy;
mod collectors;
mod derived;
mod failures;
mod guards;
mod llm;
mod manifest;
mod project;
mod results;
mod runs;
mod sources;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod teardown;
