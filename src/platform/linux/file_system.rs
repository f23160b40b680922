//! What the type of a file system says about the metadata of its files.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

/// The magic numbers of the file systems that record a change time of their own. Others, such as
/// FAT, SquashFS and many FUSE file systems, report the modification time in its place.
const WITH_CHANGE_TIMES: [u32; 12] = [
    0xca45_1a4e, // bcachefs
    0x1983_0326, // BeeGFS
    0x9123_683e, // Btrfs
    0x00c3_6400, // CephFS
    0x0000_ef53, // ext2, ext3 and ext4
    0xf2f5_2010, // F2FS
    0x4750_4653, // GPFS
    0x0bd0_0bd0, // Lustre
    0x0000_6969, // NFS
    0x0102_1994, // tmpfs
    0x5846_5342, // XFS
    0x2fc1_2fc1, // ZFS
];
const OVERLAY: u32 = 0x794c_7630;

/// Whether every write to this file advances its change time, and nothing can set that time back.
pub fn has_true_change_time(file: &File) -> bool {
    match rustix::fs::fstatfs(file).map(|file_system| file_system.f_type as u32) {
        // An overlay shows the times of the layer that has the file. Whole seconds suggest an
        // image, two builds of which may give different contents the same metadata.
        Ok(OVERLAY) => file
            .metadata()
            .is_ok_and(|metadata| metadata.ctime_nsec() != 0),
        Ok(magic) => WITH_CHANGE_TIMES.contains(&magic),
        Err(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_without_a_write_has_no_true_change_time() {
        assert!(!has_true_change_time(&File::open("/proc/uptime").unwrap()));
    }
}
