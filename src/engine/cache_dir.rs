//! Where the runner keeps what it can compute or fetch again.

use std::path::PathBuf;

/// `perf-runner` in `$XDG_CACHE_HOME`, or else in `~/.cache`. It may not exist yet.
pub fn cache_dir() -> Option<PathBuf> {
    let user_cache = match std::env::var_os("XDG_CACHE_HOME") {
        Some(dir) if !dir.is_empty() => dir.into(),
        _ => std::env::home_dir()?.join(".cache"),
    };
    Some(user_cache.join("perf-runner"))
}
