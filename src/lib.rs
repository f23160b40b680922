//! `runner` says whether a new build costs more than the last.
//!
//! Its public interface is the command line, the manifest format and the stored results. This
//! library exports only [`main`], which the binary calls.

mod analysis;
mod cli;
mod collect;
mod engine;
mod manifest;
mod platform;
mod process;
mod report;
mod results;
mod sample_app;
mod selftest;
mod stats;
mod step;
mod template;
mod units;
mod workflow;

pub use cli::main;

/// The configuration for property tests. Its seed is fixed, so that a failure can be reproduced.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
