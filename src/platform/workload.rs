//! The system calls behind the sample app's loads, and behind its own account of them.

use std::fs::File;
use std::io;
use std::time::Duration;

use rustix::mm::{MapFlags, ProtFlags, mmap};

/// What `getrusage` says of a process.
pub struct ResourceUsage {
    pub cpu: Duration,
    pub wakeups: u64,
}

impl From<&libc::rusage> for ResourceUsage {
    fn from(usage: &libc::rusage) -> Self {
        let span = |time: libc::timeval| {
            Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
        };
        Self {
            cpu: span(usage.ru_utime) + span(usage.ru_stime),
            wakeups: usage.ru_nvcsw as u64,
        }
    }
}

pub(super) fn empty_rusage() -> libc::rusage {
    // SAFETY: `rusage` is plain integers, for which all zeroes is a valid value.
    unsafe { std::mem::zeroed() }
}

pub(super) fn rusage(of: libc::c_int) -> libc::rusage {
    let mut usage = empty_rusage();
    // SAFETY: the pointer is to a live `rusage`, which the call only writes.
    unsafe { libc::getrusage(of, &mut usage) };
    usage
}

pub fn own_usage() -> ResourceUsage {
    ResourceUsage::from(&rusage(libc::RUSAGE_SELF))
}

pub fn reaped_usage() -> ResourceUsage {
    ResourceUsage::from(&rusage(libc::RUSAGE_CHILDREN))
}

/// Leaves the reaping of our children to the kernel, which keeps no account of them.
pub fn ignore_sigchld() {
    // SAFETY: ignoring a signal installs no handler, so no code of ours runs in signal context.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

/// Maps the whole of `file` and makes every page resident, until the process ends.
pub fn map_shared_file(file: &File) -> io::Result<()> {
    let length = file.metadata()?.len() as usize;
    // SAFETY: a new mapping at an address of the kernel's choosing overlaps nothing of ours.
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
        // SAFETY: the offset is inside the readable mapping, and the file is ours and never shrinks.
        unsafe { start.cast::<u8>().add(offset).read_volatile() };
    }
    Ok(())
}
