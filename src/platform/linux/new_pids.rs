//! Finds new processes without listing all of `/proc` for each sample.
//!
//! The kernel allocates pids in increasing order, and `/proc/loadavg` shows the latest one. So only
//! the pids that were allocated since the previous samples need to be checked.

use std::collections::HashMap;
use std::fs::File;
use std::ops::RangeInclusive;
use std::os::unix::fs::DirEntryExt;
use std::path::Path;

use super::clocks::process_cpu_time;
use super::procfs;
use crate::platform::files::folder_entries;
use crate::platform::process_id::Pid;

/// Probing this many pids costs about as much as one listing of `/proc` on a desktop.
const MAX_PROBED_PIDS: Pid = 4000;
/// The position of the latest pid in `/proc/loadavg`, which reads `0.20 0.18 0.12 1/80 11206`.
const LOADAVG_LATEST_PID_INDEX: usize = 4;

/// Where to look for new processes.
#[derive(Clone, Copy)]
pub enum PidSearch {
    /// Probe the recently allocated pids if that is reliable and cheaper, and else list `/proc`.
    Recent,
    /// List `/proc`.
    Exhaustive,
    /// Only find out whether anything has forked.
    Skipped,
}

/// The result of one search.
pub struct PidCandidates {
    /// Processes anywhere on the host. All new ones are among them, but not all of them are new.
    pub pids: Vec<Pid>,
    /// Some process on the host may have forked since the previous search.
    pub may_have_forked: bool,
}

/// Remembers how far the kernel's pid allocation had got at the last two searches.
pub struct NewPidFinder {
    loadavg: Option<File>,
    latest_one_search_ago: Option<Pid>,
    latest_two_searches_ago: Option<Pid>,
    /// The inode of each process's folder in the latest listing. A reused pid gets another one.
    listed: HashMap<Pid, u64>,
    /// The pids and inodes of the processes that a listing leaves out.
    outsiders: HashMap<Pid, u64>,
}

impl NewPidFinder {
    pub fn new() -> Self {
        Self {
            loadavg: File::open("/proc/loadavg").ok(),
            latest_one_search_ago: None,
            latest_two_searches_ago: None,
            listed: HashMap::new(),
            outsiders: HashMap::new(),
        }
    }

    pub fn search(&mut self, search: PidSearch, buffer: &mut Vec<u8>) -> PidCandidates {
        let loadavg = self.loadavg.as_ref();
        let latest = loadavg.and_then(|file| read_latest_pid(file, buffer));
        let pids = match (search, self.recently_allocated(latest)) {
            (PidSearch::Skipped, _) => Vec::new(),
            // Threads get their ids from the same sequence, but only a process has this clock.
            (PidSearch::Recent, Some(range)) => range
                .filter(|pid| process_cpu_time(*pid).is_some())
                .collect(),
            (PidSearch::Recent, None) | (PidSearch::Exhaustive, _) => self.list_unless_outsider(),
        };
        let may_have_forked = latest.is_none() || latest != self.latest_one_search_ago;

        self.latest_two_searches_ago = self.latest_one_search_ago.or(latest);
        self.latest_one_search_ago = latest;
        PidCandidates {
            pids,
            may_have_forked,
        }
    }

    /// Notes that a process of the latest listing can never be part of the tree.
    pub fn note_outsider(&mut self, pid: Pid) {
        if let Some(inode) = self.listed.get(&pid) {
            self.outsiders.insert(pid, *inode);
        }
    }

    fn list_unless_outsider(&mut self) -> Vec<Pid> {
        self.listed.clear();
        let mut pids = Vec::new();
        for entry in folder_entries(Path::new("/proc")) {
            if let Some(pid) = entry
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
                && self.outsiders.get(&pid) != Some(&entry.ino())
            {
                self.listed.insert(pid, entry.ino());
                pids.push(pid);
            }
        }
        pids
    }

    /// The pids allocated since two searches ago. Each pid is thus probed twice, which is needed
    /// because the kernel allocates it a moment before its process becomes visible.
    ///
    /// Returns `None` if the range is unknown, has wrapped around, or is too long to probe.
    fn recently_allocated(&self, latest: Option<Pid>) -> Option<RangeInclusive<Pid>> {
        let oldest = self.latest_two_searches_ago?;
        let previous = self.latest_one_search_ago?;
        let latest = latest?;
        let has_wrapped = previous < oldest || latest < previous;
        if has_wrapped || latest - oldest > MAX_PROBED_PIDS {
            return None;
        }
        Some(oldest + 1..=latest)
    }
}

/// The pid that the kernel allocated most recently. `loadavg` is the open `/proc/loadavg`.
pub fn read_latest_pid(loadavg: &File, buffer: &mut Vec<u8>) -> Option<Pid> {
    let text = procfs::read_file(loadavg, buffer).ok()?;
    let pid = procfs::nth_number(text, LOADAVG_LATEST_PID_INDEX)? as Pid;
    // Some container runtimes always show zero here.
    (pid > 0).then_some(pid)
}
