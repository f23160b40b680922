//! Maps a file into memory, which is how the sample app's processes share memory.

use std::fs::File;
use std::io;

use rustix::mm::{MapFlags, ProtFlags, mmap};

/// Maps the whole of `file` read-only, and makes every page resident. The mapping lasts until the
/// process ends. The file must not shrink during the call.
pub fn make_file_resident(file: &File) -> io::Result<()> {
    let length = file.metadata()?.len() as usize;
    // SAFETY: the kernel chooses the address, so the mapping overlaps no memory that is in use.
    let start = unsafe {
        mmap(
            std::ptr::null_mut(),
            length,
            ProtFlags::READ,
            MapFlags::SHARED,
            file,
            0,
        )?
    };
    for offset in (0..length).step_by(rustix::param::page_size()) {
        // SAFETY: the offset is inside the readable mapping. The sample app made the file, and
        // never shrinks it.
        unsafe { start.cast::<u8>().add(offset).read_volatile() };
    }
    Ok(())
}
