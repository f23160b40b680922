//! A cgroup (v2) of our own, below the one we run in: the tree's exact CPU total, and a sure kill.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::procfs;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// A name that no cgroup has yet.
    pub fn with_unused_name() -> io::Result<Self> {
        let own = own_folder(
            &fs::read_to_string("/proc/self/mountinfo")?,
            &fs::read_to_string("/proc/self/cgroup")?,
        );
        let own = own.ok_or_else(|| io::Error::other("cgroup v2 is not mounted"))?;
        Ok(Self(own.join(format!(
            "runner-{}-{:08x}",
            std::process::id(),
            fastrand::u32(..)
        ))))
    }

    pub(super) fn create(&self) -> io::Result<File> {
        fs::create_dir(&self.0)?;
        File::open(&self.0)
    }

    pub(super) fn cpu_total(&self) -> io::Result<CpuTotal> {
        File::open(self.0.join("cpu.stat")).map(CpuTotal)
    }

    pub fn kill(&self) {
        let _ = fs::write(self.0.join("cgroup.kill"), "1");
    }

    /// Removes it, and any cgroup that the app made inside it, once the processes have left.
    pub fn remove(&self) {
        for _ in 0..500 {
            let inside_out = walkdir::WalkDir::new(&self.0)
                .contents_first(true)
                .into_iter()
                .flatten();
            if fs::remove_dir(&self.0).is_ok() || !self.0.exists() {
                return;
            }
            inside_out
                .filter(|entry| entry.file_type().is_dir())
                .for_each(|entry| drop(fs::remove_dir(entry.path())));
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

pub struct CpuTotal(File);

impl CpuTotal {
    pub fn read(&self, buffer: &mut Vec<u8>) -> Option<u64> {
        Some(procfs::field(procfs::read(&self.0, buffer).ok()?, "usage_usec")? * 1000)
    }
}

fn own_folder(mountinfo: &str, membership: &str) -> Option<PathBuf> {
    let own = Path::new(
        membership
            .lines()
            .find_map(|line| line.strip_prefix("0::"))?,
    );
    mountinfo
        .lines()
        .filter(|line| line.contains(" - cgroup2 "))
        .find_map(|line| {
            let mut fields = line.split(' ').skip(3);
            let (root, mount) = (fields.next()?, fields.next()?);
            Some(Path::new(mount).join(own.strip_prefix(root).ok()?))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mount_is_looked_up() {
        let hybrid = "30 24 0:26 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n\
                      31 24 0:27 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw\n";
        let folder = own_folder(hybrid, "1:cpu:/x\n0::/user.slice/a.scope\n");
        assert_eq!(
            folder.unwrap(),
            Path::new("/sys/fs/cgroup/unified/user.slice/a.scope")
        );
        let container = "31 24 0:27 /pod/1 /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
        assert_eq!(
            own_folder(container, "0::/pod/1/job\n").unwrap(),
            Path::new("/sys/fs/cgroup/job")
        );
        assert_eq!(own_folder(container, "1:cpu:/\n"), None);
    }
}
