//! What the type of a file system says about the metadata of its files.

use std::fs::File;

/// The file systems that record a change time of their own. Others, such as FAT and many FUSE file
/// systems, report the modification time in its place.
const WITH_CHANGE_TIMES: [&[u8]; 3] = [b"apfs", b"hfs", b"nfs"];

/// Whether every write to this file advances its change time, and nothing can set that time back.
pub fn has_true_change_time(file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|file_system| {
        let padded_name = file_system.f_fstypename.map(|character| character as u8);
        let name = padded_name.split(|byte| *byte == 0).next();
        name.is_some_and(|name| WITH_CHANGE_TIMES.contains(&name))
    })
}
