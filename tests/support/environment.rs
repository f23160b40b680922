//! Where the binary and the repository are, and how much the tests should cover.

use std::path::{Path, PathBuf};

/// The path of the binary under test.
pub const RUNNER: &str = env!("CARGO_BIN_EXE_runner");

/// The flags of `apply` for each way to measure: with the best sources that the host offers, and
/// with those that need no privilege.
pub const SOURCE_FLAGS: [&[&str]; 2] = [&[], &["--unprivileged"]];

/// The absolute path of a file or folder in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns `thorough` if `RUNNER_THOROUGH` is set, and `quick` otherwise.
pub fn quick_or_thorough<T>(quick: T, thorough: T) -> T {
    if std::env::var_os("RUNNER_THOROUGH").is_some() {
        thorough
    } else {
        quick
    }
}
