//! The other ways to watch a tree. Each polls once a second and returns the CPU that it used.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The CPU that a process has used, exited threads included.
#[allow(unsafe_code)]
pub fn process_cpu(pid: i32) -> Duration {
    // Linux's id for the scheduler's clock of a process, as `clock_getcpuclockid` gives it.
    let (clock, mut time) = (
        (!pid << 3 | 2) as _,
        libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        },
    );
    // SAFETY: the call only writes to the live value that it is given.
    assert_eq!(
        unsafe { libc::clock_gettime(clock, &mut time) },
        0,
        "this benchmark is for Linux"
    );
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The first call is set-up, and is not counted.
fn poll(window: Duration, mut once: impl FnMut()) -> Duration {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    once();
    let (start, before) = (Instant::now(), cpu());
    for second in 1..=window.as_secs() {
        std::thread::sleep(
            (start + Duration::from_secs(second)).saturating_duration_since(Instant::now()),
        );
        once();
    }
    cpu() - before
}

/// CPU, RSS and I/O of `root` and its children, as a script on sysinfo gets them.
pub fn sysinfo(root: i32, window: Duration) -> Duration {
    let (mut system, root) = (System::new().unwrap(), Pid::from(root as usize));
    poll(window, || {
        let wanted = ProcessRefreshKind::nothing()
            .with_cpu()
            .with_memory()
            .with_disk_usage();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let tree = system
            .processes()
            .values()
            .filter(|process| process.pid() == root || process.parent() == Some(root));
        tree.for_each(|process| {
            _ = black_box((process.cpu_usage(), process.memory(), process.disk_usage()))
        });
    })
}

/// The CPU clock, `stat`, `statm` and `io` of each process, on held descriptors, without parsing.
pub fn bare_reads(tree: &[i32], window: Duration) -> Duration {
    let open = |pid: &i32| {
        ["stat", "statm", "io"].map(|name| File::open(format!("/proc/{pid}/{name}")).unwrap())
    };
    let (files, mut buffer) = (tree.iter().flat_map(open).collect::<Vec<_>>(), [0; 1024]);
    poll(window, || {
        tree.iter().for_each(|pid| _ = black_box(process_cpu(*pid)));
        files
            .iter()
            .for_each(|file| _ = file.read_at(&mut buffer, 0).unwrap());
    })
}
