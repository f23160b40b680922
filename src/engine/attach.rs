//! Finding the process that `attach` names.

use std::collections::HashSet;

use crate::manifest::Attach;
use crate::platform::{self, Pid, ProcessId};
use crate::template::{Scope, Templated};

pub fn find(attach: &Attach, scope: &Scope) -> Result<ProcessId, String> {
    let mut pid = Templated::render_optional(&attach.pid, scope)?;
    if let Some(file) = &attach.pid_file {
        let path = file.render(scope)?;
        let text = std::fs::read_to_string(&path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let first = text
            .split_whitespace()
            .next()
            .and_then(|word| word.parse().ok());
        pid = Some(
            first.ok_or_else(|| format!("{} does not start with a process id", path.display()))?,
        );
    }
    match pid {
        Some(pid) => {
            let process = Pid::try_from(pid)
                .ok()
                .filter(|pid| platform::process_cpu_time(*pid).is_some());
            process
                .and_then(platform::find_process)
                .ok_or_else(|| format!("there is no process {pid}"))
        }
        None => by_pattern(attach),
    }
}

/// The one match that does not descend from another.
fn by_pattern(attach: &Attach) -> Result<ProcessId, String> {
    // Our own command line, and that of the shell above us, may well hold the pattern.
    let own = std::process::id() as Pid;
    let above: HashSet<Pid> = platform::self_and_ancestors(own).collect();
    let mut matches = platform::list_processes();
    matches.retain(|(process, identity)| {
        attach.matcher.matches(identity) == Some(true) && !above.contains(&process.pid)
    });
    let pids: HashSet<Pid> = matches.iter().map(|(process, _)| process.pid).collect();
    matches.retain(|(process, _)| {
        !platform::self_and_ancestors(process.pid)
            .skip(1)
            .any(|pid| pid == own || pids.contains(&pid))
    });
    match &matches[..] {
        [(only, _)] => Ok(*only),
        [] => Err("no running process matches".into()),
        several => {
            let list: Vec<_> = several
                .iter()
                .take(5)
                .map(|(process, identity)| format!("{} ({})", identity.name, process.pid))
                .collect();
            Err(format!(
                "{} unrelated processes match, among them {}; give `pid`",
                several.len(),
                list.join(", ")
            ))
        }
    }
}
