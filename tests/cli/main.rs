//! The real binary, used as its users use it. Needs nothing but a POSIX shell.

mod accuracy;
mod architecture;
mod authoring;
mod collectors;
mod compare;
mod compatibility;
mod derived;
mod diff;
mod failures;
mod formats;
mod guards;
mod history;
mod hosts;
mod llm;
mod manifest;
mod misbehaviour;
mod project;
mod results;
mod resume;
mod runs;
mod snapshots;
mod sources;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod teardown;
