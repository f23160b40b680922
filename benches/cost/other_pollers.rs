//! Other ways to watch a process tree, against which the runner's cost is compared. Each polls once
//! a second and returns the CPU time that it used.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::process_info;

/// Reads the CPU, RSS and I/O of `root` and its children, as a program built on sysinfo would.
pub fn poll_with_sysinfo(root: i32, window: Duration) -> Duration {
    let mut system = System::new().unwrap();
    let root = Pid::from(root as usize);
    poll_every_second(window, || {
        let fields = ProcessRefreshKind::nothing()
            .with_cpu()
            .with_memory()
            .with_disk_usage();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, fields);
        for process in system.processes().values() {
            if process.pid() == root || process.parent() == Some(root) {
                black_box((process.cpu_usage(), process.memory(), process.disk_usage()));
            }
        }
    })
}

/// Reads the CPU clock, `stat`, `statm` and `io` of each process. It keeps the files open and
/// parses nothing, so it shows what the reads alone cost.
pub fn poll_with_bare_reads(pids: &[i32], window: Duration) -> Duration {
    let mut files = Vec::new();
    for pid in pids {
        for name in ["stat", "statm", "io"] {
            files.push(File::open(format!("/proc/{pid}/{name}")).unwrap());
        }
    }
    let mut buffer = [0; 1024];
    poll_every_second(window, || {
        for pid in pids {
            black_box(process_info::cpu_time(*pid));
        }
        for file in &files {
            file.read_at(&mut buffer, 0).unwrap();
        }
    })
}

/// Returns the CPU time that this thread spends polling for `window`. An extra first call of `poll`
/// is set-up, and is not counted.
fn poll_every_second(window: Duration, mut poll: impl FnMut()) -> Duration {
    poll();
    let start = Instant::now();
    let cpu_before = thread_cpu_time();
    for second in 1..=window.as_secs() {
        let due = start + Duration::from_secs(second);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        poll();
    }
    thread_cpu_time() - cpu_before
}

fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap()
}
