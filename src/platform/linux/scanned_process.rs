//! Keeps the sample of one process up to date, with as few reads of `/proc` as possible.
//!
//! The process's CPU clock costs one system call, and shows whether the process has run. If it has,
//! its `stat` file shows whether its name or its memory need to be read again.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::clocks::{NANOS_PER_SECOND, process_cpu_time};
use super::memory_counters::{MemoryCounters, ResidentSizes};
use super::mounts::DeviceNumber;
use super::proc_reader::{OpenProcFiles, ProcFile, ProcReader};
use super::proc_stat::ProcStat;
use super::process_footprint::FootprintReading;
use super::procfs;
use super::thread_reader::{ThreadExitDetection, ThreadReader};
use crate::platform::process_id::Pid;
use crate::platform::tree_snapshot::{Footprint, IoCounters, ProcessSample, ThreadSamples};

/// A process often rewrites its command line just after it starts, without an `exec`. So the first
/// few reads of a process always include the command line.
const INITIAL_CMDLINE_READS: u8 = 3;
/// Writing this to `/proc/PID/clear_refs` resets the peak RSS.
const RESET_PEAK_RSS: &str = "5";
/// How often to read the memory of a process, if the thread through which it is read keeps exiting.
const MAX_MEMORY_READS: usize = 3;

/// A process could not be read because it no longer exists.
pub struct ProcessGone;

/// One process of the tree, with what is needed to tell whether it has changed.
#[derive(Default)]
pub struct ScannedProcess {
    /// The latest reading.
    pub sample: ProcessSample,
    /// The next refresh must read everything, whether or not the process has run.
    pub needs_full_read: bool,
    pub footprint: FootprintReading,
    /// What `footprint` came to, once the pages of the whole tree had been counted.
    footprint_at_read: Footprint,
    /// It is `None` if they could not be read.
    memory_counters: Option<MemoryCounters>,
    memory_changed_since_read: bool,
    pub open_files: OpenProcFiles,
    /// The thread through which its memory and its I/O are read. See [`ProcStat::live_thread`].
    live_thread: Option<Pid>,
    previous_stat: ProcStat,
    /// How many refreshes have read its files.
    read_count: u8,
    threads: ThreadReader,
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
            memory_changed_since_read: true,
            live_thread: Some(stat.id.pid),
            ..Self::default()
        }
    }

    fn pid(&self) -> Pid {
        self.sample.id.pid
    }

    /// Its session when it was last read, or 0 before that.
    pub fn session(&self) -> Pid {
        self.previous_stat.session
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
        self.live_thread = stat.live_thread();
        self.refresh_identity(&stat);
        self.refresh_rss(&stat, reader);
        self.sample.ended = self.live_thread.is_none();
        self.sample.io = self.read_io(reader)?;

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

    /// Reads a file that describes the whole process, through a thread that has not exited.
    fn read_through_live_thread<'a>(
        &mut self,
        file: ProcFile,
        reader: &'a mut ProcReader,
    ) -> io::Result<&'a [u8]> {
        match self.live_thread {
            Some(thread) if thread != self.pid() => reader.read_once(thread, file),
            _ => reader.read(self.pid(), file, &mut self.open_files),
        }
    }

    /// Looks for another thread after a read has failed, because the last one may have exited.
    fn find_live_thread(&mut self) {
        self.live_thread = ProcStat::read(self.pid()).and_then(|stat| stat.live_thread());
    }

    /// Reads the RSS and its peak again, if they may have changed.
    fn refresh_rss(&mut self, stat: &ProcStat, reader: &mut ProcReader) {
        // Memory only grows through page faults, so they reveal even a spike that is over by now.
        // `stat` shows no RSS once the main thread has exited.
        let memory_changed = stat.faults != self.previous_stat.faults
            || stat.rss_pages != self.previous_stat.rss_pages
            || stat.exiting;
        if !memory_changed && !self.needs_full_read {
            return;
        }
        self.memory_changed_since_read |= memory_changed;
        self.memory_counters = None;
        self.sample.rss = None;
        self.sample.anonymous = None;
        for _ in 0..MAX_MEMORY_READS {
            if self.live_thread.is_none() {
                return;
            }
            let status = self.read_through_live_thread(ProcFile::Status, reader);
            if let Some(sizes) = status.ok().and_then(ResidentSizes::parse) {
                self.sample.rss = Some(sizes.rss);
                self.sample.anonymous = sizes.anonymous();
                self.sample.peak_rss = sizes.peak_rss;
                self.memory_counters = Some(MemoryCounters {
                    sizes,
                    faulted_bytes: stat.faults * rustix::param::page_size() as u64,
                });
                return;
            }
            self.find_live_thread();
        }
    }

    /// Returns `None` if the counters of a live process cannot be read.
    fn read_io(&mut self, reader: &mut ProcReader) -> Result<Option<IoCounters>, ProcessGone> {
        let error = match self.read_through_live_thread(ProcFile::Io, reader) {
            Ok(text) => {
                self.sample.reads = procfs::parse_reads(text);
                return Ok(procfs::parse_io(text));
            }
            Err(error) => error,
        };
        if self.sample.ended {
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
        let stat = ProcStat::read(self.pid());
        if let Some(thread) = stat.and_then(|stat| stat.live_thread()) {
            let _ = std::fs::write(format!("/proc/{thread}/clear_refs"), RESET_PEAK_RSS);
        }
    }

    /// Brings the footprint in the sample up to date from the cheap counters. Returns false if it has
    /// to be read again.
    pub fn estimate_footprint(&mut self) -> bool {
        if !self.memory_changed_since_read {
            return true;
        }
        let (Some(then), Some(now)) = (self.footprint.counters, self.memory_counters) else {
            return false;
        };
        let Some(estimate) = now.estimate_footprint(&then, self.footprint_at_read) else {
            return false;
        };
        self.sample.footprint = estimate;
        true
    }

    /// Makes the footprint have no estimate until it has been read again.
    pub fn forget_memory_counters(&mut self) {
        self.memory_changed_since_read = true;
        self.footprint.counters = None;
    }

    /// Reads the memory that the footprint is made from. Returns by how many bytes that may have
    /// changed the footprints of other processes. Fails if the process has ended since its last refresh.
    pub fn read_footprint(
        &mut self,
        tmpfs_devices: &[DeviceNumber],
        buffer: &mut Vec<u8>,
    ) -> Result<u64, ProcessGone> {
        let shared_away =
            |reading: &FootprintReading| reading.rollup().unwrap_or_default().shared_away();
        let shared_away_before = shared_away(&self.footprint);
        self.memory_changed_since_read = false;
        if self.sample.ended {
            self.footprint.clear();
            return Ok(shared_away_before);
        }
        self.footprint.counters = self.memory_counters;
        for _ in 0..MAX_MEMORY_READS {
            let thread = self.live_thread.ok_or(ProcessGone)?;
            match self.footprint.refresh(thread, tmpfs_devices, buffer) {
                Err(error) if error.kind() != ErrorKind::PermissionDenied => {
                    self.find_live_thread();
                }
                Ok(()) | Err(_) => break,
            }
        }
        Ok(shared_away(&self.footprint).abs_diff(shared_away_before))
    }

    /// Puts the footprint into the sample, once the pages of the whole tree have been divided.
    pub fn use_footprint_reading(&mut self) {
        self.footprint_at_read = match self.live_thread {
            Some(_) => self.footprint.footprint(),
            None => Footprint::all_private(Some(0)),
        };
        self.sample.footprint = self.footprint_at_read;
        self.estimate_footprint();
    }

    /// Reads each thread. Returns `None` if the process is gone, or has not run
    /// since the previous reading.
    pub fn read_threads(
        &mut self,
        exit_detection: ThreadExitDetection,
        buffer: &mut Vec<u8>,
    ) -> Option<ThreadSamples> {
        self.threads.read(self.pid(), exit_detection, buffer)
    }
}
