//! Reads the `sysctl` values that the macOS backend needs.

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;

use crate::platform::process_id::Pid;

/// The offset of `p_flag` in `struct kinfo_proc`, where it follows four pointers.
const P_FLAG_OFFSET: usize = 32;
/// From bsd/sys/proc.h. The kernel sets it for `SIG_IGN` as well as for `SA_NOCLDWAIT`.
const P_NOCLDWAIT: u32 = 0x4000_0000;
/// A buffer gets this much more room than the kernel asks for. If the buffer is too small,
/// `KERN_PROCARGS2` does not fail, but returns only the end of its value.
const SPARE_BYTES: usize = 64;

/// The frequency of the clock that the kernel counts CPU time in, or 0 if it is unknown.
///
/// `mach_timebase_info` would be wrong under Rosetta. It describes the emulated clock there, while
/// the counters still use the real one.
pub static TICKS_PER_SECOND: LazyLock<u64> = LazyLock::new(read_timebase_frequency);

fn read_timebase_frequency() -> u64 {
    let mut hertz = 0_u64;
    let mut size = size_of::<u64>();
    // SAFETY: the name ends in a NUL, and the pointers are to a live value and to its size.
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
}

/// Names this boot. A [`ProcessId`](crate::platform::ProcessId) that was stored under another name
/// says nothing about the processes here.
pub fn process_id_scope() -> Option<String> {
    let mut uuid = [0_u8; 64];
    let mut size = uuid.len();
    // SAFETY: the name ends in a NUL, and the pointers are to a live buffer and to its size.
    let result = unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            uuid.as_mut_ptr().cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    let uuid = CStr::from_bytes_until_nul(&uuid).ok()?;
    (result == 0).then(|| uuid.to_string_lossy().into_owned())
}

/// The raw `KERN_PROCARGS2` value of a process. It is empty if it cannot be read.
pub fn process_arguments(pid: Pid) -> Vec<u8> {
    read_value(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, pid])
}

/// Whether the kernel reaps the children of a process for it.
pub fn ignores_sigchld(pid: Pid) -> bool {
    let kinfo_proc = read_value(&mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid]);
    let p_flag = kinfo_proc
        .get(P_FLAG_OFFSET..)
        .and_then(<[u8]>::first_chunk);
    p_flag.is_some_and(|bytes| u32::from_ne_bytes(*bytes) & P_NOCLDWAIT != 0)
}

/// Reads a value of variable size. The result is empty if that fails.
fn read_value(name: &mut [c_int]) -> Vec<u8> {
    let needed_size = call_sysctl(name, None);
    let mut value = vec![0; needed_size + SPARE_BYTES];
    let size = call_sysctl(name, Some(&mut value));
    value.truncate(size);
    value
}

/// Returns the size of the value, or 0 on failure. Without a buffer, it only asks for that size.
fn call_sysctl(name: &mut [c_int], buffer: Option<&mut [u8]>) -> usize {
    let (pointer, mut size) = match buffer {
        Some(buffer) => (buffer.as_mut_ptr().cast::<c_void>(), buffer.len()),
        None => (std::ptr::null_mut(), 0),
    };
    // SAFETY: `name` is live and has the stated length. The pointer is either null, or to a live
    // buffer of the stated size.
    let result = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            name.len() as u32,
            pointer,
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    if result == 0 { size } else { 0 }
}
