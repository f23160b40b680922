//! `runner` says whether a new build costs more than the last.
//!
//! Its public interface is the command line, the manifest and the results. This library only runs the first.

mod analysis;
mod cli;
mod collect;
mod engine;
mod manifest;
mod platform;
mod process;
mod remote;
mod report;
mod results;
mod sample_app;
mod selftest;
mod stats;
mod step;
mod template;
mod units;

pub use cli::main;

/// Property tests draw the same cases every time, so that a failure can be run again.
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
