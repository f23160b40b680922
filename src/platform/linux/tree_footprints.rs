//! Decides when the footprints of a tree are read, and for which of its processes.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;

use indexmap::IndexMap;

use super::mounts::{DeviceNumber, MountTable};
use super::page_shares::PageUsers;
use super::procfs;
use super::read_budget::ReadBudget;
use super::scanned_process::ScannedProcess;
use crate::platform::clock::{Moment, thread_cpu_time};
use crate::platform::process_id::Pid;

/// The footprints are read regardless of the budget once the total RSS has changed by more than
/// this fraction.
const SIGNIFICANT_RSS_CHANGE: f64 = 0.05;
/// When one process copies, maps or releases a shared page, the shares of the others change too. So all
/// are read once the sharing has changed by this fraction of the tree's private memory.
const MAX_SHARING_CHANGE: f64 = 0.005;

/// `/proc/vmstat` fits into this.
const VMSTAT_BYTES: usize = 16 << 10;

type Processes = IndexMap<Pid, ScannedProcess>;

pub struct TreeFootprints {
    /// They are looked up when they are first needed.
    tmpfs_devices: OnceCell<Vec<DeviceNumber>>,
    budget: ReadBudget,
    /// The total RSS at the last read.
    rss_at_read: u64,
    /// By how many bytes the sharing of pages has changed since all processes were last read.
    sharing_change: u64,
    /// A process has ended since then, and left its share of the pages to the others.
    has_lost_process: bool,
    /// How many huge pages the host had made from small ones, when that was last checked.
    collapses: Option<u64>,
}

impl TreeFootprints {
    pub fn new() -> Self {
        Self {
            tmpfs_devices: OnceCell::new(),
            budget: ReadBudget::FOR_FOOTPRINTS,
            rss_at_read: 0,
            sharing_change: 0,
            has_lost_process: false,
            collapses: None,
        }
    }

    pub fn note_lost_process(&mut self) {
        self.has_lost_process = true;
    }

    /// Brings the footprints in the samples up to date, and returns whether that was possible. Between
    /// the edges of a window, it reads them only if the budget allows it or the RSS has changed
    /// significantly.
    pub fn update(
        &mut self,
        processes: &mut Processes,
        now: Moment,
        is_window_edge: bool,
        buffer: &mut Vec<u8>,
    ) -> bool {
        let mut total_rss: u64 = 0;
        let mut are_current = !self.has_lost_process;
        for process in processes.values_mut() {
            total_rss += process.sample.rss.unwrap_or(0);
            are_current &= process.estimate_footprint();
        }
        let rss_change = total_rss.abs_diff(self.rss_at_read) as f64;
        let is_significant = rss_change > SIGNIFICANT_RSS_CHANGE * self.rss_at_read as f64;
        let may_read = is_window_edge || is_significant || self.budget.allows_read(now);
        // This is not worth checking for a sample that has no footprint in any case.
        if (are_current || may_read) && !processes.is_empty() && self.has_host_collapsed_pages() {
            for process in processes.values_mut() {
                process.forget_memory_counters();
            }
            are_current = false;
        }
        if are_current || !may_read {
            return are_current;
        }

        let cpu_at_start = thread_cpu_time();
        let gone_count = self.read(processes, buffer);
        self.budget.charge_since(cpu_at_start);
        self.rss_at_read = total_rss;
        self.has_lost_process = gone_count > 0;
        // A process that ends during the read leaves the tree's total unknown. An edge has no later
        // reading to fall back on, so there the total counts as long as any process is left.
        gone_count == 0 || (is_window_edge && gone_count < processes.len())
    }

    /// When the kernel merges shared pages into a huge page, it copies them without a fault and without
    /// a change in RSS. It counts those merges only for the whole host.
    fn has_host_collapsed_pages(&mut self) -> bool {
        let mut vmstat = Vec::with_capacity(VMSTAT_BYTES);
        let _ = File::open("/proc/vmstat").and_then(|mut file| file.read_to_end(&mut vmstat));
        let collapses = procfs::number_after_key(&vmstat, "thp_collapse_alloc ");
        let previous = std::mem::replace(&mut self.collapses, collapses);
        collapses != previous
    }

    /// Reads the processes that have no estimate, and the others if their shares may have changed.
    /// Returns how many processes ended meanwhile.
    fn read(&mut self, processes: &mut Processes, buffer: &mut Vec<u8>) -> usize {
        let mut outdated = Vec::new();
        let mut others = Vec::new();
        let mut private_memory = 0;
        for process in processes.values_mut() {
            private_memory += process.sample.footprint.private.unwrap_or(0);
            if process.estimate_footprint() {
                others.push(process);
            } else {
                outdated.push(process);
            }
        }
        let mut gone_count = self.read_each(outdated, buffer);
        let is_much_changed =
            self.sharing_change as f64 > MAX_SHARING_CHANGE * private_memory as f64;
        if is_much_changed || self.has_lost_process || gone_count > 0 {
            gone_count += self.read_each(others, buffer);
            self.sharing_change = 0;
        }
        self.divide_pages(processes);
        gone_count
    }

    fn read_each(&mut self, processes: Vec<&mut ScannedProcess>, buffer: &mut Vec<u8>) -> usize {
        let mut gone_count = 0;
        for process in processes {
            let tmpfs_devices = self
                .tmpfs_devices
                .get_or_init(|| MountTable::read().tmpfs_devices);
            match process.read_footprint(tmpfs_devices, buffer) {
                Ok(sharing_change) => self.sharing_change += sharing_change,
                Err(_) => gone_count += 1,
            }
        }
        gone_count
    }

    fn divide_pages(&self, processes: &mut Processes) {
        let mut pages_changed = self.has_lost_process;
        for process in processes.values() {
            pages_changed |= process.footprint.has_undivided_pages();
        }
        if pages_changed {
            let readings = processes.values().map(|process| &process.footprint);
            let users = PageUsers::count(readings.flat_map(|reading| reading.pages()));
            for process in processes.values_mut() {
                process.footprint.divide_pages(&users);
            }
        }
        for process in processes.values_mut() {
            process.use_footprint_reading();
        }
    }
}
