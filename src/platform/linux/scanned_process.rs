//! Keeps the sample of one process up to date, with as few reads of `/proc` as possible.
//!
//! The process's CPU clock costs one system call, and shows whether the process has run. If it has,
//! its `stat` file shows whether its name or its memory need to be read again.

use std::io::ErrorKind;
use std::sync::Arc;

use super::clocks::{NANOS_PER_SECOND, process_cpu_time};
use super::proc_reader::{OpenProcFiles, ProcFile, ProcReader};
use super::proc_stat::ProcStat;
use super::procfs::{self, BYTES_PER_KIB};
use crate::platform::process_id::Pid;
use crate::platform::tree_snapshot::{IoCounters, ProcessSample, ThreadSamples};

/// A process often rewrites its command line just after it starts, without an `exec`. So the first
/// few reads of a process always include the command line.
const INITIAL_CMDLINE_READS: u8 = 3;
/// Writing this to `/proc/PID/clear_refs` resets the peak RSS.
const RESET_PEAK_RSS: &str = "5";

/// A process could not be read because it no longer exists.
pub struct ProcessGone;

/// How the exit of a thread becomes known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadExitDetection {
    /// The kernel sends a record of each exit.
    ExitRecords,
    /// An exit is inferred when the process has used more CPU time than its live threads explain.
    CpuTimeGap,
}

/// One process of the tree, with what is needed to tell whether it has changed.
#[derive(Default)]
pub struct ScannedProcess {
    /// The latest reading.
    pub sample: ProcessSample,
    /// The next refresh must read everything, whether or not the process has run.
    pub needs_full_read: bool,
    /// Its memory has changed since its footprint was read.
    pub footprint_is_outdated: bool,
    pub open_files: OpenProcFiles,
    previous_stat: ProcStat,
    /// How many refreshes have read its files.
    read_count: u8,
    /// Its CPU time when its threads were last read.
    cpu_at_last_thread_read: Option<u64>,
    /// An upper bound on the CPU time of the threads that had exited by that reading.
    max_exited_threads_cpu: u64,
}

impl ScannedProcess {
    /// Starts to track a process. Its sample has no counters until the first `refresh`.
    pub fn new(stat: &ProcStat) -> Self {
        Self {
            sample: ProcessSample {
                id: stat.id,
                parent: stat.parent,
                ..ProcessSample::default()
            },
            needs_full_read: true,
            ..Self::default()
        }
    }

    fn pid(&self) -> Pid {
        self.sample.id.pid
    }

    /// Whether no refresh has got as far as the name of the process.
    pub fn was_never_read(&self) -> bool {
        self.needs_full_read && self.sample.identity.name.is_empty()
    }

    /// Brings `sample` up to date, apart from the footprint and the threads. Fails once the process
    /// has been reaped.
    pub fn refresh(&mut self, reader: &mut ProcReader) -> Result<(), ProcessGone> {
        let cpu = process_cpu_time(self.pid()).ok_or(ProcessGone)?;
        if cpu == self.sample.cpu && !self.needs_full_read {
            return Ok(());
        }
        let stat = self.read_stat(reader)?;
        self.sample.ended = stat.has_ended();
        self.refresh_identity(&stat);
        self.refresh_rss(&stat, reader)?;
        self.sample.io = self.read_io(&stat, reader)?;

        let nanos_per_tick = NANOS_PER_SECOND / rustix::param::clock_ticks_per_second();
        self.sample.cpu = cpu;
        self.sample.parent = stat.parent;
        self.sample.reaped_cpu = stat.reaped_ticks * nanos_per_tick;
        self.sample.reap_marker = stat.reaped_faults;
        self.sample.ignores_sigchld = stat.ignores_sigchld;

        self.previous_stat = stat;
        self.needs_full_read = false;
        self.read_count = self.read_count.saturating_add(1);
        Ok(())
    }

    fn read_stat(&mut self, reader: &mut ProcReader) -> Result<ProcStat, ProcessGone> {
        let text = reader
            .read(self.pid(), ProcFile::Stat, &mut self.open_files)
            .or(Err(ProcessGone))?;
        match ProcStat::parse(text) {
            // A different id means that the pid has been reused.
            Some(stat) if stat.id == self.sample.id => Ok(stat),
            _ => Err(ProcessGone),
        }
    }

    /// Reads the name and the command line again, if they may have changed.
    fn refresh_identity(&mut self, stat: &ProcStat) {
        let was_renamed = stat.name != self.previous_stat.name;
        let is_new = self.read_count < INITIAL_CMDLINE_READS;
        if !(self.needs_full_read || is_new || was_renamed) {
            return;
        }
        let identity = stat.read_identity();
        // A zombie has no command line, and the one that it had before still describes it.
        if identity.cmdline.is_none() && !was_renamed {
            return;
        }
        if identity != *self.sample.identity {
            self.sample.identity = Arc::new(identity);
        }
    }

    /// Reads the RSS and its peak again, if they may have changed.
    fn refresh_rss(&mut self, stat: &ProcStat, reader: &mut ProcReader) -> Result<(), ProcessGone> {
        // Memory only grows through page faults, so they reveal even a spike that is over by now.
        let memory_changed = stat.faults != self.previous_stat.faults
            || stat.rss_pages != self.previous_stat.rss_pages;
        if !memory_changed && !self.needs_full_read {
            return Ok(());
        }
        let status = reader
            .read(self.pid(), ProcFile::Status, &mut self.open_files)
            .or(Err(ProcessGone))?;
        let bytes = |key| procfs::number_after_key(status, key).map(|kib| kib * BYTES_PER_KIB);
        self.sample.rss = bytes("VmRSS:");
        if let Some(peak_rss) = bytes("VmHWM:") {
            self.sample.peak_rss = peak_rss;
        }
        // The process exited and released its memory after `stat` was read.
        if self.sample.rss.is_none() && stat.threads <= 1 {
            self.sample.ended = true;
        }
        if memory_changed {
            self.footprint_is_outdated = true;
        }
        Ok(())
    }

    /// Returns `None` if the counters of a live process cannot be read.
    fn read_io(
        &mut self,
        stat: &ProcStat,
        reader: &mut ProcReader,
    ) -> Result<Option<IoCounters>, ProcessGone> {
        let error = match reader.read(self.pid(), ProcFile::Io, &mut self.open_files) {
            Ok(text) => return Ok(procfs::parse_io(text)),
            Err(error) => error,
        };
        if stat.exiting {
            // A zombie's file needs privilege. Its last writes will show in the counters of the
            // process that reaps it, so until then it keeps its previous counters, or starts at 0.
            let is_first_read = self.read_count == 0;
            let initial = is_first_read.then(IoCounters::default);
            return Ok(self.sample.io.or(initial));
        }
        if error.kind() != ErrorKind::PermissionDenied && process_cpu_time(self.pid()).is_none() {
            return Err(ProcessGone);
        }
        Ok(None)
    }

    /// Makes the kernel restart the peak RSS from the current RSS, so that the peak belongs to the
    /// measurement window that starts now.
    pub fn reset_peak_rss(&self) {
        let _ = std::fs::write(format!("/proc/{}/clear_refs", self.pid()), RESET_PEAK_RSS);
    }

    /// Reads the footprint, which is the PSS and the swapped PSS together. Fails, and sets the
    /// footprint to 0, if the process has ended since its last refresh.
    pub fn refresh_footprint(&mut self, buffer: &mut Vec<u8>) -> Result<(), ProcessGone> {
        self.footprint_is_outdated = false;
        match procfs::read_path(&format!("/proc/{}/smaps_rollup", self.pid()), buffer) {
            Ok(text) => self.sample.footprint = parse_footprint(text),
            Err(error) if error.kind() != ErrorKind::PermissionDenied && self.has_ended_now() => {
                self.sample.footprint = Some(0);
                return Err(ProcessGone);
            }
            Err(_) => self.sample.footprint = None,
        }
        Ok(())
    }

    fn has_ended_now(&self) -> bool {
        ProcStat::read(self.pid()).is_none_or(|stat| stat.has_ended())
    }

    /// Reads the wakeups of each thread. Returns `None` if the process is gone, or has not run
    /// since the previous reading.
    pub fn read_threads(
        &mut self,
        exit_detection: ThreadExitDetection,
        buffer: &mut Vec<u8>,
    ) -> Option<ThreadSamples> {
        let pid = self.pid();
        let cpu_before = process_cpu_time(pid)?;
        if self.cpu_at_last_thread_read == Some(cpu_before) {
            return None;
        }
        self.cpu_at_last_thread_read = Some(cpu_before);

        let infers_exits = exit_detection == ThreadExitDetection::CpuTimeGap;
        let mut threads = ThreadSamples::default();
        let mut live_threads_cpu = 0;
        for thread in procfs::list_ids(&format!("/proc/{pid}/task")) {
            match read_thread_wakeups(pid, thread, buffer) {
                Some(wakeups) => threads.wakeups.push((thread, wakeups)),
                None => threads.some_exited = infers_exits,
            }
            if infers_exits {
                live_threads_cpu += read_thread_cpu(pid, thread, buffer).unwrap_or(0);
            }
        }
        if infers_exits {
            // The process's clock includes the threads that have exited. Live threads run on while
            // they are read, so the clock before gives a lower bound for the exited threads' time,
            // and the clock after gives an upper bound.
            let min_exited_threads_cpu = cpu_before.saturating_sub(live_threads_cpu);
            if min_exited_threads_cpu > self.max_exited_threads_cpu {
                threads.some_exited = true;
            }
            let cpu_after = process_cpu_time(pid).unwrap_or(cpu_before);
            self.max_exited_threads_cpu = cpu_after.saturating_sub(live_threads_cpu);
        }
        Some(threads)
    }
}

/// The footprint in bytes, from the text of `/proc/PID/smaps_rollup`.
fn parse_footprint(text: &[u8]) -> Option<u64> {
    let resident_kib = procfs::number_after_key(text, "Pss:")?;
    let swapped_kib = procfs::number_after_key(text, "SwapPss:")?;
    Some((resident_kib + swapped_kib) * BYTES_PER_KIB)
}

fn read_thread_wakeups(pid: Pid, thread: Pid, buffer: &mut Vec<u8>) -> Option<u64> {
    let status = procfs::read_path(&format!("/proc/{pid}/task/{thread}/status"), buffer).ok()?;
    procfs::number_after_key(status, "voluntary_ctxt_switches:")
}

/// The CPU time of one thread, in nanoseconds.
fn read_thread_cpu(pid: Pid, thread: Pid, buffer: &mut Vec<u8>) -> Option<u64> {
    let path = format!("/proc/{pid}/task/{thread}/schedstat");
    procfs::first_number(procfs::read_path(&path, buffer).ok()?)
}
