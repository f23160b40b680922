//! Tests that run the real binary as its users do, and checks on the repository itself. They need
//! only Rust, git and a POSIX shell.

mod accuracy;
mod architecture;
mod authoring;
mod compare;
mod compatibility;
mod conclusions;
mod damaged_results;
mod derived_metrics;
mod diff;
mod external_collectors;
mod failures;
mod foreign_files;
mod gpu;
mod guards;
mod history;
mod hosts;
mod http_routing;
mod import_limits;
mod imports;
mod interruption;
mod kills;
mod ledger;
mod limits;
mod llm;
mod llm_requests;
mod log_and_file_collectors;
mod log_commands;
mod manifest;
mod manifest_errors;
mod misbehaviour;
mod observations;
mod prometheus;
mod prompt_lengths;
mod recovery;
mod report_formats;
mod repository_files;
mod results;
mod resume;
mod runs;
mod secrets;
mod snapshots;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod teardown;
