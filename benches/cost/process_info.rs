//! Reads a Linux process's CPU time, memory and children, independently of the runner's own code.

use std::fs;
use std::time::Duration;

/// The CPU time that a process has used, including that of its exited threads.
#[allow(unsafe_code)]
pub fn cpu_time(pid: i32) -> Duration {
    // This is Linux's id for the scheduler's clock of a process, as `clock_getcpuclockid` gives it.
    let clock = (!pid << 3 | 2) as libc::clockid_t;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only writes to `time`, which is a valid `timespec` that outlives it.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(status, 0, "this benchmark is for Linux");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Reads a size in bytes from a line such as `VmHWM: 1234 kB` in one of the process's /proc files.
pub fn memory_field(pid: i32, file: &str, key: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(key))
        .unwrap();
    let kib: f64 = value.split_whitespace().next().unwrap().parse().unwrap();
    kib * 1024.0
}

/// The direct children of every thread of a process.
pub fn children(pid: i32) -> Vec<i32> {
    let mut pids = Vec::new();
    for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap() {
        // The thread may have exited since it was listed.
        let Ok(list) = fs::read_to_string(thread.unwrap().path().join("children")) else {
            continue;
        };
        for child in list.split_whitespace() {
            pids.push(child.parse().unwrap());
        }
    }
    pids
}
