//! Finding the processes of a tree without listing the whole host each time.

use std::collections::{HashMap, HashSet};
use std::fs::File;

use super::procfs::{self, Stat};
use crate::platform::{Pid, ProcessId, ProcessIdentity};

/// Asking after this many pids costs about as much as one listing of `/proc` on a desktop.
const MOST_PROBED: Pid = 4000;

/// Tells which processes may be new, from the last pid that the kernel gave out.
pub struct Births {
    loadavg: Option<File>,
    /// The last pid two looks ago, and one look ago.
    marks: [Option<Pid>; 2],
}

pub struct Candidates {
    pub pids: Vec<Pid>,
    pub forked: bool,
}

impl Births {
    pub fn new() -> Self {
        Self {
            loadavg: File::open("/proc/loadavg").ok(),
            marks: [None; 2],
        }
    }

    pub fn look(&mut self, thorough: bool, buffer: &mut Vec<u8>) -> Candidates {
        let last = self
            .loadavg
            .as_ref()
            .and_then(|file| procfs::word(procfs::read(file, buffer).ok()?, 4));
        // Some container runtimes show a constant zero here.
        let last = last.map(|pid| pid as Pid).filter(|pid| *pid > 0);
        let [older, old] = self.marks;
        self.marks = [old.or(last), last];
        // Each pid is asked after twice, since it is given out a moment before its process can be seen.
        let pids = match (older, old, last) {
            (Some(older), Some(old), Some(last))
                if !thorough && older <= old && old <= last && last - older <= MOST_PROBED =>
            {
                (older + 1..=last)
                    .filter(|pid| super::process_cpu_time(*pid).is_some())
                    .collect()
            }
            _ => procfs::ids_in("/proc"),
        };
        Candidates {
            pids,
            forked: last.is_none() || last != old,
        }
    }
}

/// Those of `others` that descend from a process for which `is_root` holds, each after its parent.
pub fn below(others: Vec<Stat>, is_root: impl Fn(Pid) -> bool) -> Vec<Stat> {
    let (mut found, rest): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|stat| is_root(stat.parent));
    let mut children: HashMap<Pid, Vec<Stat>> = HashMap::new();
    for stat in rest {
        children.entry(stat.parent).or_default().push(stat);
    }
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.id.pid).unwrap_or_default());
        next += 1;
    }
    found
}

fn all() -> Vec<Stat> {
    let mut buffer = Vec::new();
    procfs::ids_in("/proc")
        .into_iter()
        .filter_map(|pid| Stat::of(pid, &mut buffer))
        .collect()
}

/// Everything below those of `roots` that still exist, and everything in a session that one of them leads.
pub fn descendants(roots: &[ProcessId]) -> Vec<ProcessId> {
    let (roots, others): (Vec<_>, Vec<_>) =
        all().into_iter().partition(|stat| roots.contains(&stat.id));
    let mut pids: HashSet<Pid> = roots.iter().map(|stat| stat.id.pid).collect();
    let (in_session, others): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|stat| pids.contains(&stat.session));
    pids.extend(in_session.iter().map(|stat| stat.id.pid));
    in_session
        .into_iter()
        .chain(below(others, |pid| pids.contains(&pid)))
        .map(|stat| stat.id)
        .collect()
}

/// Every live process on the host.
pub fn list_processes() -> Vec<(ProcessId, ProcessIdentity)> {
    all()
        .iter()
        .filter(|stat| !stat.exiting)
        .map(|stat| (stat.id, stat.identity()))
        .collect()
}

/// The live process that has `pid` now.
pub fn find_process(pid: Pid) -> Option<ProcessId> {
    Stat::of(pid, &mut Vec::new())
        .filter(|stat| !stat.exiting || stat.threads > 1)
        .map(|stat| stat.id)
}

/// `pid`, its parent, and so on upwards.
pub fn self_and_ancestors(pid: Pid) -> impl Iterator<Item = Pid> {
    std::iter::successors(Some(pid), |pid| {
        Stat::of(*pid, &mut Vec::new()).map(|stat| stat.parent)
    })
}

/// Our own children that are in another session, also those that have exited.
pub fn children_in_other_sessions() -> Vec<ProcessId> {
    let (own, all) = (std::process::id() as Pid, all());
    let session = all
        .iter()
        .find(|stat| stat.id.pid == own)
        .map(|stat| stat.session);
    all.iter()
        .filter(|stat| stat.parent == own && Some(stat.session) != session)
        .map(|stat| stat.id)
        .collect()
}
