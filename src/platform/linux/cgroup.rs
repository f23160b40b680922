//! A cgroup (v2) for the app, below the runner's own. It gives the exact CPU total of the app's
//! process tree, and a way to kill the tree that no process escapes. The cgroup of a container or of
//! a service is only ever read.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::procfs;
use crate::platform::files;
use crate::platform::process_id::Pid;

/// A cgroup cannot be removed until its processes have left, which gets about five seconds.
const MAX_REMOVE_ATTEMPTS: u32 = 500;
const REMOVE_RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// The folder of a cgroup, which need not exist yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Picks a new name below this process's own cgroup. It does not create the cgroup.
    pub fn with_unused_name() -> io::Result<Self> {
        let mut path = Self::own_prefix()?.into_os_string();
        path.push(format!("{:08x}", fastrand::u32(..)));
        Ok(Self(path.into()))
    }

    /// The start of the path of every cgroup that this process names, and of no other.
    pub fn own_prefix() -> io::Result<PathBuf> {
        static PREFIX: OnceLock<PathBuf> = OnceLock::new();
        if let Some(prefix) = PREFIX.get() {
            return Ok(prefix.clone());
        }
        let mountinfo = fs::read_to_string("/proc/self/mountinfo")?;
        let membership = fs::read_to_string("/proc/self/cgroup")?;
        let parent = process_cgroup_folder(&mountinfo, &membership)
            .ok_or_else(|| io::Error::other("cgroup v2 is not mounted"))?;
        let pid = std::process::id();
        let prefix = parent.join(format!("runner-{pid}-{:016x}-", fastrand::u64(..)));
        Ok(PREFIX.get_or_init(|| prefix).clone())
    }

    /// The cgroups that still exist of a process whose [`own_prefix`](Self::own_prefix) this was.
    pub fn all_with_prefix(prefix: &Path) -> Vec<Self> {
        files::paths_with_prefix(prefix)
            .into_iter()
            .map(Self)
            .collect()
    }

    /// The cgroup at `path`, which is either its folder or its path in the hierarchy, such as
    /// `/system.slice/llm.service`.
    pub fn existing(path: &Path) -> io::Result<Self> {
        let mountinfo = fs::read_to_string("/proc/self/mountinfo")?;
        let in_hierarchy = cgroup_folder(&mountinfo, &Path::new("/").join(path))
            .ok_or_else(|| io::Error::other("it is in no mount of cgroup v2"))?;
        let given_folder = path.is_absolute().then(|| path.to_owned());
        // Only version 2 has this file.
        let mut folders = given_folder.into_iter().chain([in_hierarchy]);
        let folder = folders.find(|folder| folder.join("cgroup.controllers").exists());
        folder
            .map(Self)
            .ok_or_else(|| io::Error::other("there is no such cgroup of version 2"))
    }

    /// The cgroup of the container that the process `pid` is in. Engines put the container's id into
    /// its name. The process itself may be further down.
    pub fn of_container(pid: Pid, container_id: &str) -> Option<Self> {
        let Self(folder) = Self::of_process(pid)?;
        let is_named_for_container = |path: &&Path| {
            let name = path.file_name().unwrap_or_default();
            name.to_string_lossy().contains(container_id)
        };
        let folder = folder.ancestors().find(is_named_for_container)?;
        Some(Self(folder.into()))
    }

    fn of_process(pid: Pid) -> Option<Self> {
        let mountinfo = fs::read_to_string("/proc/self/mountinfo").ok()?;
        let membership = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        process_cgroup_folder(&mountinfo, &membership).map(Self)
    }

    /// The processes in this cgroup and in those below it.
    pub fn members(&self) -> Vec<Pid> {
        let mut pids = Vec::new();
        let entries = WalkDir::new(&self.0).into_iter();
        for folder in entries.filter_entry(|entry| entry.file_type().is_dir()) {
            if let Ok(folder) = folder
                && let Ok(listing) = fs::read_to_string(folder.path().join("cgroup.procs"))
            {
                pids.extend(listing.lines().filter_map(|pid| pid.parse::<Pid>().ok()));
            }
        }
        pids
    }

    /// Whether the process `pid` is in this cgroup, or in one below it.
    pub fn contains(&self, pid: Pid) -> bool {
        Self::of_process(pid).is_some_and(|Self(folder)| folder.starts_with(&self.0))
    }

    /// Creates the cgroup, and returns its open folder.
    pub(super) fn create(&self) -> io::Result<File> {
        fs::create_dir(&self.0)?;
        File::open(&self.0)
    }

    pub(super) fn open_cpu_stat(&self) -> io::Result<CgroupCpuStat> {
        File::open(self.0.join("cpu.stat")).map(CgroupCpuStat)
    }

    /// Whether all of `pids` that still exist are in this cgroup, or in one below it. An app can
    /// leave it, as Chromium does when it asks systemd for a scope of its own.
    pub(super) fn holds_all(&self, pids: impl Iterator<Item = Pid>) -> bool {
        let listing = fs::read_to_string(self.0.join("cgroup.procs")).unwrap_or_default();
        let listed: HashSet<Pid> = listing.lines().filter_map(|pid| pid.parse().ok()).collect();
        pids.filter(|pid| !listed.contains(pid))
            .filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/cgroup")).ok())
            .all(|membership| self.is_on_path_of(&membership))
    }

    /// `membership` is a process's `cgroup` file. The name of this cgroup is unique on the host.
    fn is_on_path_of(&self, membership: &str) -> bool {
        unified_path(membership)
            .is_some_and(|path| path.iter().any(|name| Some(name) == self.0.file_name()))
    }

    /// Kills every process in the cgroup.
    pub fn kill(&self) {
        let _ = fs::write(self.0.join("cgroup.kill"), "1");
    }

    /// Removes the cgroup, and any that the app made inside it, once their processes have left.
    pub fn remove(&self) {
        for _ in 0..MAX_REMOVE_ATTEMPTS {
            if fs::remove_dir(&self.0).is_ok() || !self.0.exists() {
                return;
            }
            self.remove_innermost_first();
            std::thread::sleep(REMOVE_RETRY_INTERVAL);
        }
    }

    /// Tries once to remove each nested cgroup, and then this one.
    fn remove_innermost_first(&self) {
        let entries = WalkDir::new(&self.0).contents_first(true);
        for entry in entries.into_iter().flatten() {
            if entry.file_type().is_dir() {
                let _ = fs::remove_dir(entry.path());
            }
        }
    }
}

/// The open `cpu.stat` file of a cgroup.
pub struct CgroupCpuStat(File);

impl CgroupCpuStat {
    /// The CPU time of every process that has been in the cgroup, in nanoseconds.
    pub fn read_total(&self, buffer: &mut Vec<u8>) -> Option<u64> {
        let text = procfs::read_file(&self.0, buffer).ok()?;
        let microseconds = procfs::number_after_key(text, "usage_usec")?;
        Some(microseconds * 1000)
    }
}

/// The folder of a process's v2 cgroup, given our `mountinfo` and its `cgroup` file from `/proc`.
fn process_cgroup_folder(mountinfo: &str, membership: &str) -> Option<PathBuf> {
    cgroup_folder(mountinfo, unified_path(membership)?)
}

fn cgroup_folder(mountinfo: &str, cgroup_path: &Path) -> Option<PathBuf> {
    mountinfo
        .lines()
        .filter(|line| line.contains(" - cgroup2 "))
        .find_map(|line| folder_in_mount(line, cgroup_path))
}

/// The path of a process's v2 cgroup, from the line `0::/user.slice/a.scope` of its `cgroup` file.
fn unified_path(membership: &str) -> Option<&Path> {
    let mut lines = membership.lines();
    lines
        .find_map(|line| line.strip_prefix("0::"))
        .map(Path::new)
}

/// Where a cgroup appears in the mount that a `mountinfo` line describes, if it does. In a
/// container, the mount shows only the part of the hierarchy below some root.
fn folder_in_mount(mountinfo_line: &str, cgroup_path: &Path) -> Option<PathBuf> {
    // The line starts with the mount's id, its parent's id and the device.
    const FIELDS_BEFORE_ROOT: usize = 3;
    let mut fields = mountinfo_line.split(' ').skip(FIELDS_BEFORE_ROOT);
    let root = fields.next()?;
    let mount_point = fields.next()?;
    Some(Path::new(mount_point).join(cgroup_path.strip_prefix(root).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_in_a_nested_cgroup_has_not_left() {
        let cgroup = Cgroup("/sys/fs/cgroup/a.scope/runner-7-0a".into());
        assert!(cgroup.is_on_path_of("1:cpu:/\n0::/a.scope/runner-7-0a/workers\n"));
        assert!(!cgroup.is_on_path_of("1:cpu:/runner-7-0a\n0::/app-chromium.scope\n"));
    }

    #[test]
    fn the_cgroup_folder_is_found_on_hybrid_hosts_and_in_containers() {
        let hybrid = "30 24 0:26 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n\
                      31 24 0:27 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw\n";
        let folder = process_cgroup_folder(hybrid, "1:cpu:/x\n0::/user.slice/a.scope\n");
        assert_eq!(
            folder.unwrap(),
            Path::new("/sys/fs/cgroup/unified/user.slice/a.scope")
        );
        let container = "31 24 0:27 /pod/1 /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
        assert_eq!(
            process_cgroup_folder(container, "0::/pod/1/job\n").unwrap(),
            Path::new("/sys/fs/cgroup/job")
        );
        assert_eq!(process_cgroup_folder(container, "1:cpu:/\n"), None);
    }
}
