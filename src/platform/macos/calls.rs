//! The system calls that read processes. Each is one call, and decides nothing.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use libproc::processes::{ProcFilter, pids_by_type};

use crate::platform::macos_model::counters::Counters;
use crate::platform::macos_model::kin::Row;
use crate::platform::macos_model::text;
use crate::platform::{Pid, ProcessId, ProcessIdentity};

/// `PROC_PIDUNIQIDENTIFIERINFO`: a UUID, the unique id, that of the forker, and three more words.
const UNIQUE_IDS: c_int = 17;
/// From `bsd/sys/proc.h`. It is set for `SIG_IGN` as well as for `SA_NOCLDWAIT`.
const P_NOCLDWAIT: u32 = 0x4000_0000;

/// Under Rosetta `mach_timebase_info` tells of the emulated clock, and the counters still tick with the real one.
static FREQUENCY: LazyLock<u64> = LazyLock::new(|| {
    let (mut hertz, mut size) = (0_u64, size_of::<u64>());
    // SAFETY: the name ends in NUL, and the pointers are to a live value and to its size.
    unsafe {
        libc::sysctlbyname(
            c"hw.tbfrequency".as_ptr(),
            (&raw mut hertz).cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    hertz
});

/// Neither flavour that we ask for needs privilege, and the argument 1 finds zombies too.
///
/// # Safety
/// `T` must be plain integers, for which any bytes are a valid value.
unsafe fn info<T>(pid: Pid, flavour: c_int) -> Option<T> {
    // SAFETY: by the caller's word zeroes are a valid `T`, and the call writes no more than the size that it is told.
    unsafe {
        let mut found: T = std::mem::zeroed();
        (libc::proc_pidinfo(
            pid,
            flavour,
            1,
            (&raw mut found).cast(),
            size_of::<T>() as c_int,
        ) > 0)
            .then_some(found)
    }
}

pub fn row(pid: Pid) -> Option<Row> {
    // SAFETY: both are plain integers. `getsid` takes no pointer, and gives -1 for a zombie.
    let (ids, short, session) = unsafe {
        (
            info::<[u64; 7]>(pid, UNIQUE_IDS)?,
            info::<libc::proc_bsdshortinfo>(pid, libc::PROC_PIDT_SHORTBSDINFO)?,
            libc::getsid(pid),
        )
    };
    let name: Vec<u8> = short
        .pbsi_comm
        .iter()
        .map(|byte| *byte as u8)
        .take_while(|byte| *byte != 0)
        .collect();
    Some(Row {
        id: ProcessId { pid, start: ids[2] },
        parent: short.pbsi_ppid as Pid,
        forked_by: ids[3],
        group: short.pbsi_pgid as Pid,
        session,
        zombie: short.pbsi_status == libc::SZOMB,
        name: String::from_utf8_lossy(&name).into(),
    })
}

pub fn thread_count(pid: Pid) -> Option<u64> {
    // SAFETY: `proc_taskinfo` is plain integers.
    let task = unsafe { info::<libc::proc_taskinfo>(pid, libc::PROC_PIDTASKINFO) }?;
    task.pti_threadnum.try_into().ok()
}

pub fn table() -> Vec<Row> {
    pids_by_type(ProcFilter::All)
        .unwrap_or_default()
        .into_iter()
        .filter(|pid| *pid > 0)
        .filter_map(|pid| row(pid as Pid))
        .collect()
}

/// Its `rusage_info`, also of a zombie. It is empty for another user's process.
pub fn words(pid: Pid) -> Vec<u64> {
    // The libproc crate stops at version 4. Version 6 came with macOS 13.
    let read = [(6, 58), (4, 37)]
        .into_iter()
        .find_map(|(version, length)| {
            let mut words = vec![0_u64; 128];
            // SAFETY: the buffer is live, and larger than either version.
            let failed =
                unsafe { libc::proc_pid_rusage(pid, version, words.as_mut_ptr().cast()) } != 0;
            (!failed).then(|| words[..length].to_vec())
        });
    read.unwrap_or_default()
}

pub fn counters(words: &[u64]) -> Option<Counters> {
    Counters::new(words, *FREQUENCY)
}

fn sysctl(name: &mut [c_int]) -> Vec<u8> {
    let mut ask = |buffer: *mut c_void, mut size: usize| {
        // SAFETY: the name is live and of the stated length; the buffer is null, or live and of the stated size.
        let failed = unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                name.len() as u32,
                buffer,
                &mut size,
                std::ptr::null_mut(),
                0,
            )
        } != 0;
        if failed { 0 } else { size }
    };
    // With a buffer that is too small, KERN_PROCARGS2 gives the end of the block.
    let mut bytes = vec![0; ask(std::ptr::null_mut(), 0) + 64];
    let length = ask(bytes.as_mut_ptr().cast(), bytes.len());
    bytes.truncate(length);
    bytes
}

pub fn identity(row: &Row) -> ProcessIdentity {
    text::identity(
        &row.name,
        &sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, row.id.pid]),
    )
}

pub fn ignores_sigchld(pid: Pid) -> bool {
    // In `kinfo_proc`, `p_flag` follows four pointers.
    let info = sysctl(&mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid]);
    info.get(32..)
        .and_then(<[u8]>::first_chunk)
        .is_some_and(|flags| u32::from_ne_bytes(*flags) & P_NOCLDWAIT != 0)
}
