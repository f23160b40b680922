//! The shipped scenarios on real programs, in short form. They need `examples/install.sh`, so they are
//! ignored by default: `cargo test --test real -- --ignored --test-threads 1`.

mod desktop;
mod dictation;
mod disk;
mod editor;
mod inference;
mod report;
mod slurm;
mod ssh;
#[path = "../support/mod.rs"]
mod support;
mod transcription;

use support::{Project, repository};

/// One round of a shipped scenario, with `changes` laid over it.
fn shipped(path: &str, changes: &str) -> Project {
    let scenario = format!(
        "extends = ['{}', 'short.toml']\n{changes}",
        repository(path).display()
    );
    Project::empty()
        .file("scenario.toml", &scenario)
        .file("short.toml", "protocol.repetitions = 1")
}
