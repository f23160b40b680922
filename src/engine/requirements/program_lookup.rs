//! Finds out whether a program can be started, and if not, why not.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::platform::bundle;

/// Why a program cannot be started. Each variant holds the program as the manifest names it.
#[derive(Debug, thiserror::Error)]
pub enum ProgramNotRunnable {
    #[error("the program `{0}` is not on PATH")]
    NotOnPath(String),
    /// The scenario's folder has a file of that name, which is probably what was meant.
    #[error("the program `{0}` is not on PATH; write `./{0}` for the file of that name")]
    NeedsRelativePath(String),
    #[error("the program `{0}` is a folder")]
    IsFolder(String),
    #[error("the program `{0}` is not executable")]
    NotExecutable(String),
    #[error("the program `{0}` does not exist")]
    DoesNotExist(String),
}

/// Looks for `program` as a shell would: a bare name in `search_path`, and a path from `dir`. A
/// macOS app bundle stands for the executable inside it.
pub fn check_runnable(
    program: &str,
    search_path: Option<OsString>,
    dir: &Path,
) -> Result<(), ProgramNotRunnable> {
    let local_path = dir.join(program);
    let executable = match bundle::executable_path(&local_path) {
        Ok(inside_bundle) if inside_bundle != local_path => inside_bundle,
        _ => PathBuf::from(program),
    };
    if which::which_in(executable, search_path, dir).is_ok() {
        return Ok(());
    }

    let is_bare_name = !program.contains('/');
    let program = program.to_owned();
    Err(if is_bare_name && local_path.is_file() {
        ProgramNotRunnable::NeedsRelativePath(program)
    } else if is_bare_name {
        ProgramNotRunnable::NotOnPath(program)
    } else if local_path.is_dir() {
        ProgramNotRunnable::IsFolder(program)
    } else if local_path.exists() {
        ProgramNotRunnable::NotExecutable(program)
    } else {
        ProgramNotRunnable::DoesNotExist(program)
    })
}
