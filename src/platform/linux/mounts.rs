//! What this process's mount table says about `/proc` and about the file systems in memory.

use std::sync::LazyLock;

use rustix::fs::{MemfdFlags, fstat, major, memfd_create, minor};

/// The number of the device that a file system is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceNumber {
    major: u32,
    minor: u32,
}

impl DeviceNumber {
    /// What a memory map shows for a mapping without a file.
    pub const NONE: Self = Self { major: 0, minor: 0 };

    /// Parses `MAJOR:MINOR`, which is decimal in `mountinfo` and hexadecimal in `maps`.
    pub fn parse(text: &str, radix: u32) -> Option<Self> {
        let (major, minor) = text.split_once(':')?;
        Some(Self {
            major: u32::from_str_radix(major, radix).ok()?,
            minor: u32::from_str_radix(minor, radix).ok()?,
        })
    }
}

/// The parts of `/proc/self/mountinfo` that measuring depends on.
#[derive(Default)]
pub struct MountTable {
    /// The devices whose pages the kernel counts as shared memory.
    pub tmpfs_devices: Vec<DeviceNumber>,
    /// `/proc` is mounted with `hidepid`, so it hides the processes that this one may not trace.
    proc_hides_processes: bool,
}

impl MountTable {
    pub fn read() -> Self {
        let mountinfo = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
        let mut table = Self::parse(&String::from_utf8_lossy(&mountinfo));
        table.tmpfs_devices.extend(internal_tmpfs_device());
        table
    }

    fn parse(mountinfo: &str) -> Self {
        let mut table = Self::default();
        for mount in mountinfo.lines().filter_map(MountEntry::parse) {
            if mount.file_system == "tmpfs" {
                table.tmpfs_devices.push(mount.device);
            }
            // A later mount covers an earlier one. The option is listed only if it is turned on.
            if mount.mount_point == "/proc" {
                table.proc_hides_processes = mount.options.contains("hidepid=");
            }
        }
        table
    }
}

/// Whether `/proc` is mounted with `hidepid`. That is looked up once.
pub fn proc_hides_processes() -> bool {
    static HIDES: LazyLock<bool> = LazyLock::new(|| MountTable::read().proc_hides_processes);
    *HIDES
}

struct MountEntry<'a> {
    device: DeviceNumber,
    mount_point: &'a str,
    file_system: &'a str,
    options: &'a str,
}

impl<'a> MountEntry<'a> {
    /// A line reads `ID PARENT DEVICE ROOT MOUNT_POINT ... - FILE_SYSTEM SOURCE OPTIONS`.
    fn parse(line: &'a str) -> Option<Self> {
        let (mount, superblock) = line.split_once(" - ")?;
        Some(Self {
            device: DeviceNumber::parse(mount.split(' ').nth(2)?, 10)?,
            mount_point: mount.split(' ').nth(4)?,
            file_system: superblock.split(' ').next()?,
            options: superblock.split(' ').nth(2)?,
        })
    }
}

/// The kernel keeps memfds, System V segments and shared anonymous mappings on a tmpfs that is in
/// no mount table.
fn internal_tmpfs_device() -> Option<DeviceNumber> {
    let file = memfd_create("runner", MemfdFlags::CLOEXEC).ok()?;
    let device = fstat(file).ok()?.st_dev;
    Some(DeviceNumber {
        major: major(device),
        minor: minor(device),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_mount_of_proc_decides_whether_processes_are_hidden() {
        let open = "22 1 0:5 / /proc rw,relatime - proc proc rw\n";
        let hiding = "40 22 0:33 / /proc rw shared:2 - proc proc rw,hidepid=invisible\n";
        assert!(MountTable::parse(&format!("{open}{hiding}")).proc_hides_processes);
        assert!(!MountTable::parse(&format!("{hiding}{open}")).proc_hides_processes);
    }

    #[test]
    fn a_tmpfs_has_the_same_device_number_as_in_a_memory_map() {
        let mountinfo = "25 1 0:26 / /dev/shm rw - tmpfs shm rw\n26 1 8:1 / / rw - ext4 sda rw\n";
        let devices = MountTable::parse(mountinfo).tmpfs_devices;
        assert_eq!(devices, [DeviceNumber::parse("00:1a", 16).unwrap()]);
    }
}
