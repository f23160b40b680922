//! Reading one process of a tree, as seldom as its own counters allow.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::procfs::{self, Stat};
use crate::platform::{Pid, ProcessSample, ThreadSamples};

/// A process often changes its command line just after it starts, without an `exec`.
const YOUNG_READS: u8 = 3;

/// What all members read with.
pub struct Reader {
    pub buffer: Vec<u8>,
    /// How many more descriptors may be held open. Holding one saves most of the cost of a read.
    spare_descriptors: usize,
}

impl Reader {
    pub fn new() -> Self {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile)
            .current
            .unwrap_or(u64::MAX);
        Self {
            buffer: Vec::new(),
            spare_descriptors: (limit / 2).saturating_sub(64).min(8192) as usize,
        }
    }

    fn read(&mut self, held: &mut Option<File>, pid: Pid, name: &str) -> io::Result<&[u8]> {
        let file = match held {
            Some(file) => file,
            None if self.spare_descriptors == 0 => {
                return procfs::read_path(&format!("/proc/{pid}/{name}"), &mut self.buffer);
            }
            None => {
                let file = File::open(format!("/proc/{pid}/{name}"))?;
                self.spare_descriptors -= 1;
                held.insert(file)
            }
        };
        procfs::read(file, &mut self.buffer)
    }

    pub fn release(&mut self, member: &mut Member) {
        self.spare_descriptors += member.files.iter_mut().filter_map(Option::take).count();
    }
}

#[derive(Default)]
pub struct Member {
    pub seen: ProcessSample,
    /// Read it in full next time, whether or not it has run.
    pub stale: bool,
    /// Its memory has changed since its footprint was read.
    pub memory_moved: bool,
    stat: Stat,
    reads: u8,
    /// `stat`, `status` and `io`.
    files: [Option<File>; 3],
    /// Its CPU when its threads were last read.
    threads_read_at: Option<u64>,
    /// The most CPU that its exited threads can have used, as of then.
    exited_threads_cpu: u64,
}

impl Member {
    pub fn new(stat: Stat) -> Self {
        Self {
            seen: ProcessSample {
                id: stat.id,
                parent: stat.parent,
                ..ProcessSample::default()
            },
            stale: true,
            ..Self::default()
        }
    }

    /// Brings `seen` up to date. `None` once the process has been reaped.
    pub fn refresh(&mut self, reader: &mut Reader) -> Option<()> {
        let pid = self.seen.id.pid;
        let cpu = super::process_cpu_time(pid)?;
        if cpu == self.seen.cpu && !self.stale {
            return Some(());
        }
        let [stat_file, status_file, io_file] = &mut self.files;
        let stat = Stat::parse(reader.read(stat_file, pid, "stat").ok()?)
            .filter(|stat| stat.id == self.seen.id)?;
        let seen = &mut self.seen;
        seen.ended = stat.exiting && stat.threads <= 1;

        if self.stale || self.reads < YOUNG_READS || stat.name != self.stat.name {
            let identity = stat.identity();
            // A zombie has no command line; the one it had still says what it was.
            if (identity.cmdline.is_some() || stat.name != self.stat.name)
                && identity != *seen.identity
            {
                seen.identity = Arc::new(identity);
            }
        }
        // Memory grows only through page faults.
        let moved = (stat.faults, stat.rss_pages) != (self.stat.faults, self.stat.rss_pages);
        if moved || self.stale {
            let status = reader.read(status_file, pid, "status").ok()?;
            let bytes = |key| procfs::field(status, key).map(|kib| kib * 1024);
            seen.rss = bytes("VmRSS:");
            seen.peak_rss = bytes("VmHWM:").unwrap_or(seen.peak_rss);
            // Its memory went between the two reads.
            seen.ended |= seen.rss.is_none() && stat.threads <= 1;
            self.memory_moved |= moved;
        }
        seen.io = match reader.read(io_file, pid, "io") {
            Ok(text) => procfs::io(text),
            // What a zombie wrote last arrives with its reaper's counters.
            Err(_) if stat.exiting => seen.io.or((self.reads == 0).then(Default::default)),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => None,
            Err(_) => super::process_cpu_time(pid).map(|_| None)?,
        };
        seen.cpu = cpu;
        seen.parent = stat.parent;
        seen.reaped_cpu =
            stat.reaped_ticks * (1_000_000_000 / rustix::param::clock_ticks_per_second());
        seen.reap_marker = stat.reaped_faults;
        seen.ignores_sigchld = stat.ignores_children;
        (self.stat, self.stale, self.reads) = (stat, false, self.reads.saturating_add(1));
        Some(())
    }

    /// Makes the kernel's peak start again from the present size, so that it is the window's own.
    pub fn reset_peak(&self) {
        let _ = std::fs::write(format!("/proc/{}/clear_refs", self.seen.id.pid), "5");
    }

    /// `false` when the process went away meanwhile, which leaves the tree's sum unknown.
    pub fn read_footprint(&mut self, buffer: &mut Vec<u8>) -> bool {
        self.memory_moved = false;
        let text = procfs::read_path(&format!("/proc/{}/smaps_rollup", self.seen.id.pid), buffer);
        let gone = text
            .as_ref()
            .is_err_and(|error| error.kind() != ErrorKind::PermissionDenied)
            && Stat::of(self.seen.id.pid, &mut Vec::new())
                .is_none_or(|stat| stat.exiting && stat.threads <= 1);
        let kib = text
            .ok()
            .and_then(|text| Some(procfs::field(text, "Pss:")? + procfs::field(text, "SwapPss:")?));
        self.seen.footprint = kib.map(|kib| kib * 1024).or(gone.then_some(0));
        !gone
    }

    /// `None` when it has not run since the last reading. With `notice_exits`, also finds out whether a
    /// thread has exited: the process's clock then holds more than its live threads account for.
    pub fn read_threads(
        &mut self,
        notice_exits: bool,
        buffer: &mut Vec<u8>,
    ) -> Option<ThreadSamples> {
        let pid = self.seen.id.pid;
        let before = super::process_cpu_time(pid)?;
        if self.threads_read_at.replace(before) == Some(before) {
            return None;
        }
        let (mut threads, mut live_cpu) = (ThreadSamples::default(), 0);
        for thread in procfs::ids_in(&format!("/proc/{pid}/task")) {
            let status = procfs::read_path(&format!("/proc/{pid}/task/{thread}/status"), buffer);
            match status
                .ok()
                .and_then(|text| procfs::field(text, "voluntary_ctxt_switches:"))
            {
                Some(wakeups) => threads.wakeups.push((thread, wakeups)),
                None => threads.some_exited = notice_exits,
            }
            if notice_exits {
                let schedstat =
                    procfs::read_path(&format!("/proc/{pid}/task/{thread}/schedstat"), buffer);
                live_cpu += schedstat
                    .ok()
                    .and_then(|text| procfs::word(text, 0))
                    .unwrap_or(0);
            }
        }
        if notice_exits {
            threads.some_exited |= before.saturating_sub(live_cpu) > self.exited_threads_cpu;
            self.exited_threads_cpu = super::process_cpu_time(pid)
                .unwrap_or(before)
                .saturating_sub(live_cpu);
        }
        Some(threads)
    }
}
