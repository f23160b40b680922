//! Tags a process and all its descendants with a number, by which they can be found after their
//! ancestors have died.
//!
//! The tag is the soft limit `RLIMIT_LOCKS`, which Linux has not enforced since version 2.4.25. A
//! limit is inherited through `fork`, `exec` and `setsid`. Unlike an environment variable, it is
//! neither overwritten by a process that changes its title nor copied to unrelated programs.

use rustix::process::{self, Resource, Rlimit};

use super::proc_stat::ProcStat;
use super::procfs;
use crate::platform::process_id::{Pid, ProcessId};

/// Tags the child `pid`. This has no effect if the hard limit has been lowered below `tag`.
pub fn tag_process(pid: Pid, tag: u64) {
    let limit = Rlimit {
        current: Some(tag),
        maximum: process::getrlimit(Resource::Locks).maximum,
    };
    if let Some(pid) = process::Pid::from_raw(pid) {
        let _ = process::prlimit(Some(pid), Resource::Locks, limit);
    }
}

/// The live processes that have `tag`.
pub fn tagged_processes(tag: u64) -> Vec<ProcessId> {
    let mut buffer = Vec::new();
    let mut tagged = Vec::new();
    for pid in procfs::list_ids("/proc") {
        // The id is read first. If the pid is reused before the limits are read, the id is then
        // that of a dead process, and not that of a stranger.
        let Some(stat) = ProcStat::read_with_buffer(pid, &mut buffer) else {
            continue;
        };
        let Ok(limits) = procfs::read_path(&format!("/proc/{pid}/limits"), &mut buffer) else {
            continue;
        };
        if !stat.has_ended() && procfs::number_after_key(limits, "Max file locks") == Some(tag) {
            tagged.push(stat.id);
        }
    }
    tagged
}
