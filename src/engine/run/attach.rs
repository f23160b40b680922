//! Finds the running process that a scenario's `attach` names.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use crate::manifest::Attach;
use crate::platform::{self, Pid, ProcessId};
use crate::results::regular_file;
use crate::template::{Scope, TemplateError, Templated};

/// How many processes the message about an ambiguous pattern lists.
const MAX_LISTED_MATCHES: usize = 5;
const MAX_PID_FILE_MIB: u64 = 1;

/// Why there is no process to attach to.
#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error("cannot read {}: {error}", .path.display())]
    UnreadablePidFile { path: PathBuf, error: io::Error },
    #[error("{} does not start with a process id", .0.display())]
    InvalidPidFile(PathBuf),
    #[error("there is no process {0}")]
    NoSuchProcess(u32),
    #[error("no running process matches")]
    NoMatch,
    /// Holds the name and id of each process that matches.
    #[error("{} unrelated processes match, including {}; give `pid`", .0.len(), list_matches(.0))]
    Ambiguous(Vec<(String, Pid)>),
}

fn list_matches(matches: &[(String, Pid)]) -> String {
    let listed: Vec<String> = matches
        .iter()
        .take(MAX_LISTED_MATCHES)
        .map(|(name, pid)| format!("{name} ({pid})"))
        .collect();
    listed.join(", ")
}

/// Finds the process by `pid_file`, by `pid` or by pattern, whichever is given.
pub fn find_process_to_attach(attach: &Attach, scope: &Scope) -> Result<ProcessId, AttachError> {
    let mut pid = Templated::render_optional(&attach.pid, scope)?;
    if let Some(pid_file) = &attach.pid_file {
        pid = Some(read_pid_file(pid_file.render(scope)?)?);
    }
    match pid {
        Some(pid) => find_by_pid(pid).ok_or(AttachError::NoSuchProcess(pid)),
        None => find_by_pattern(attach),
    }
}

fn read_pid_file(path: PathBuf) -> Result<u32, AttachError> {
    let text = match regular_file::read_text(&path, MAX_PID_FILE_MIB) {
        Ok(text) => text,
        Err(error) => return Err(AttachError::UnreadablePidFile { path, error }),
    };
    let first_word = text.split_whitespace().next();
    let pid = first_word.and_then(|word| word.parse().ok());
    pid.ok_or(AttachError::InvalidPidFile(path))
}

/// Finds the process `pid`, provided that its CPU time can be read.
fn find_by_pid(pid: u32) -> Option<ProcessId> {
    let pid = Pid::try_from(pid).ok()?;
    platform::process_cpu_time(pid)?;
    platform::find_process(pid)
}

/// Finds the only matching process that descends neither from another match nor from the runner.
fn find_by_pattern(attach: &Attach) -> Result<ProcessId, AttachError> {
    // Our own command line, and that of the shell that started us, may well hold the pattern.
    let runner_pid = std::process::id() as Pid;
    let runner_and_ancestors: HashSet<Pid> = platform::self_and_ancestors(runner_pid).collect();
    let mut matches = platform::list_processes();
    matches.retain(|(process, identity)| {
        attach.matcher.matches(identity) == Some(true)
            && !runner_and_ancestors.contains(&process.pid)
    });

    let matching_pids: HashSet<Pid> = matches.iter().map(|(process, _)| process.pid).collect();
    matches.retain(|(process, _)| {
        let mut ancestors = platform::self_and_ancestors(process.pid).skip(1);
        !ancestors.any(|ancestor| ancestor == runner_pid || matching_pids.contains(&ancestor))
    });

    match matches.as_slice() {
        [] => Err(AttachError::NoMatch),
        [(process, _)] => Ok(*process),
        several => {
            let names_and_pids = several
                .iter()
                .map(|(process, identity)| (identity.name.clone(), process.pid));
            Err(AttachError::Ambiguous(names_and_pids.collect()))
        }
    }
}
