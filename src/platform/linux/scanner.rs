//! Takes snapshots of one process tree, and decides what to read when and in which order.
//!
//! This is the sampler's hot path, so every system call and allocation counts. Threads and
//! footprints are expensive to read. They are brought up to date at the start and the end of a
//! measurement window (its edges), and only within a CPU budget in between.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::cgroup::{Cgroup, CgroupCpuStat};
use super::hidden_members::HiddenMembers;
use super::hidden_processes::{UNKNOWN_START, is_hidden};
use super::mounts::proc_hides_processes;
use super::new_pids::{NewPidFinder, PidSearch};
use super::proc_reader::ProcReader;
use super::proc_stat::ProcStat;
use super::process_table::select_descendants;
use super::read_budget::ReadBudget;
use super::scanned_process::ScannedProcess;
use super::taskstats::{RecordDelivery, TaskstatsListener};
use super::thread_reader::ThreadExitDetection;
use super::tree_footprints::TreeFootprints;
use crate::platform::clock::{Moment, thread_cpu_time};
use crate::platform::process_id::{Pid, ProcessId};
use crate::platform::tree_snapshot::{ReapedProcess, Snapshot, ThreadSamples, TreeRoot};

/// How many times a snapshot starts again because a process was reaped in the middle of it.
const MAX_RETRIES: usize = 3;

/// Follows the processes of one tree from snapshot to snapshot.
pub struct TreeScanner {
    root: TreeRoot,
    /// The processes of the tree. Each comes after its parent.
    processes: IndexMap<Pid, ScannedProcess>,
    reader: ProcReader,
    new_pids: NewPidFinder,
    exit_listener: Option<TaskstatsListener>,
    cgroup: Option<Cgroup>,
    cgroup_cpu: Option<CgroupCpuStat>,
    /// Whether every process in `cgroup` is part of the tree, whoever its parent is.
    follows_cgroup: bool,
    /// It is `None` unless `/proc` hides processes.
    hidden: Option<HiddenMembers>,
    thread_budget: ReadBudget,
    footprints: TreeFootprints,
    has_ended: bool,
}

impl TreeScanner {
    /// Create the scanner before the app is launched, so that it misses no exit record.
    pub fn new(root: TreeRoot, use_exit_records: bool) -> Self {
        let new_pids = NewPidFinder::new();
        let exit_listener = if use_exit_records {
            TaskstatsListener::open().ok()
        } else {
            None
        };
        let mut scanner = Self {
            root,
            processes: IndexMap::new(),
            reader: ProcReader::new(),
            new_pids,
            exit_listener,
            cgroup: None,
            cgroup_cpu: None,
            follows_cgroup: false,
            hidden: proc_hides_processes().then(|| HiddenMembers::new(root)),
            thread_budget: ReadBudget::FOR_THREADS,
            footprints: TreeFootprints::new(),
            has_ended: false,
        };
        if let TreeRoot::Attached(id) = root {
            scanner.add_root(id);
        }
        scanner
    }

    /// Makes the process `root` and its descendants part of the tree.
    pub fn add_root(&mut self, root: ProcessId) {
        if let Some(stat) = ProcStat::read_with_buffer(root.pid, &mut self.reader.buffer)
            && stat.id == root
        {
            self.processes.insert(root.pid, ScannedProcess::new(&stat));
        }
    }

    /// Like [`use_cgroup`](Self::use_cgroup), and also makes all its processes part of the tree.
    pub fn follow_cgroup(&mut self, cgroup: &Cgroup) {
        self.use_cgroup(cgroup);
        self.follows_cgroup = true;
        self.track_cgroup_members();
    }

    /// From now on, takes the tree's total CPU time from the cgroup that it was launched in.
    pub fn use_cgroup(&mut self, cgroup: &Cgroup) {
        self.cgroup_cpu = cgroup.open_cpu_stat().ok();
        self.cgroup = Some(cgroup.clone());
    }

    /// Notes that the last process has been reaped, so that no snapshot needs to look for new ones.
    pub fn note_end_of_tree(&mut self) {
        self.has_ended = true;
    }

    /// Restarts the peak RSS of every process from its current RSS.
    pub fn reset_peaks(&mut self) {
        let candidates = self
            .new_pids
            .search(PidSearch::Recent, &mut self.reader.buffer);
        self.track_new_descendants(candidates.pids);
        for process in self.processes.values() {
            process.reset_peak_rss();
        }
    }

    /// Reads the tree. At the edge of a measurement window it reads everything, whatever the cost.
    ///
    /// `take_reaped` returns the processes that the keeper has reported as reaped since its last
    /// call. When its argument is true, it first waits for all of the keeper's reports so far.
    pub fn snapshot(
        &mut self,
        is_window_edge: bool,
        take_reaped: impl FnMut(bool) -> Vec<ReapedProcess>,
    ) -> Snapshot {
        let total_cpu_at_start = if is_window_edge {
            self.read_total_cpu()
        } else {
            None
        };
        let search = if self.has_ended {
            PidSearch::Skipped
        } else if is_window_edge {
            PidSearch::Exhaustive
        } else {
            PidSearch::Recent
        };
        let candidates = self.new_pids.search(search, &mut self.reader.buffer);
        if self.follows_cgroup && (is_window_edge || candidates.may_have_forked) {
            self.track_cgroup_members();
        }
        self.track_new_descendants(candidates.pids);
        if is_window_edge {
            for process in self.processes.values_mut() {
                process.needs_full_read = true;
            }
        }

        let mut snapshot = Snapshot {
            forked: candidates.may_have_forked,
            ..Snapshot::default()
        };
        self.read_counters(&mut snapshot, is_window_edge, take_reaped);
        if is_window_edge {
            self.check_cgroup(&mut snapshot, total_cpu_at_start);
        }
        if let Some(hidden) = &mut self.hidden {
            snapshot.hidden = hidden.take_report();
            let was_hidden = |reaped: &ReapedProcess| reaped.process.id.start == UNKNOWN_START;
            snapshot.hidden.some_left |= snapshot.reaped.iter().any(was_hidden);
        }

        let threads = self.read_threads_if_due(snapshot.at, is_window_edge);
        let buffer = &mut self.reader.buffer;
        snapshot.has_footprint =
            self.footprints
                .update(&mut self.processes, snapshot.at, is_window_edge, buffer);
        let samples = self.processes.values().map(|process| &process.sample);
        snapshot.processes = samples.cloned().collect();
        for (sample, threads) in snapshot.processes.iter_mut().zip(threads) {
            sample.threads = threads;
        }
        snapshot
    }

    /// Reads the exits and the counters of the processes, so that they agree with each other.
    fn read_counters(
        &mut self,
        snapshot: &mut Snapshot,
        is_window_edge: bool,
        mut take_reaped: impl FnMut(bool) -> Vec<ReapedProcess>,
    ) {
        // A child's counters are added to its parent's when it is reaped. Parents are read first,
        // so a pass in which no process disappears counts each process exactly once.
        for attempt in 0..=MAX_RETRIES {
            let wait_for_keeper = is_window_edge || attempt > 0;
            snapshot.reaped.extend(take_reaped(wait_for_keeper));
            self.read_exit_records(snapshot);
            snapshot.at = Moment::now();
            snapshot.total_cpu = self.read_total_cpu();
            let mut gone = self.refresh_processes();
            if attempt == MAX_RETRIES {
                // No further pass will fetch the exits of the processes that have just gone. Unless
                // the keeper has reported them, they keep their last sample until the next
                // snapshot.
                let reported = snapshot.reaped.iter().map(|reaped| reaped.process.id.pid);
                gone = reported.filter(|pid| gone.contains(pid)).collect();
            }
            if !gone.is_empty() {
                self.remove_gone_processes(&gone);
            } else if wait_for_keeper || !self.keeper_report_may_be_late(snapshot) {
                break;
            }
        }
        self.remove_processes_where(ScannedProcess::was_never_read);
    }

    /// Whether a child of the keeper has an exit record, but neither a sample nor a report from the
    /// keeper. If that report came with the next snapshot, the child would be counted twice.
    fn keeper_report_may_be_late(&self, snapshot: &Snapshot) -> bool {
        let is_reported = |pid| {
            snapshot
                .reaped
                .iter()
                .any(|reaped| reaped.process.id.pid == pid)
        };
        snapshot.exits.iter().flatten().any(|exit| {
            exit.last
                && self.is_keeper(exit.parent)
                && !self.processes.contains_key(&exit.pid)
                && !is_reported(exit.pid)
        })
    }

    /// Adds what the accounting needs to decide whether the cgroup's total is the tree's.
    fn check_cgroup(&mut self, snapshot: &mut Snapshot, total_cpu_at_start: Option<u64>) {
        if let Some((before, after)) = total_cpu_at_start.zip(self.read_total_cpu()) {
            snapshot.total_cpu_skew = after.saturating_sub(before);
        }
        if let Some(cgroup) = &self.cgroup {
            snapshot.outside_cgroup = !cgroup.holds_all(self.processes.keys().copied());
        }
    }

    fn track_cgroup_members(&mut self) {
        let mut untracked = Vec::new();
        for pid in self.cgroup.iter().flat_map(Cgroup::members) {
            if !self.processes.contains_key(&pid) {
                untracked.extend(ProcStat::read_with_buffer(pid, &mut self.reader.buffer));
            }
        }
        // A parent is older than its children.
        untracked.sort_by_key(|stat| (stat.id.start, stat.id.pid));
        for stat in untracked {
            self.processes
                .insert(stat.id.pid, ScannedProcess::new(&stat));
        }
    }

    /// Starts to track those of `candidates` that belong to the tree and are not tracked yet.
    fn track_new_descendants(&mut self, mut candidates: Vec<Pid>) {
        self.untrack_newly_hidden_processes();
        let mut untracked = Vec::new();
        if let Some(hidden) = &mut self.hidden {
            candidates.extend(hidden.remove_no_longer_hidden());
            let sessions = self.processes.values().map(ScannedProcess::session);
            untracked = hidden.find_candidates(&sessions.collect());
        }
        for pid in candidates {
            if !self.processes.contains_key(&pid) {
                untracked.extend(ProcStat::read_with_buffer(pid, &mut self.reader.buffer));
            }
        }
        self.note_older_processes(&untracked);
        for stat in select_descendants(untracked, |pid| self.is_keeper_or_member(pid)) {
            match &mut self.hidden {
                Some(hidden) if stat.id.start == UNKNOWN_START => hidden.insert(stat.id.pid),
                _ => {
                    self.processes
                        .insert(stat.id.pid, ScannedProcess::new(&stat));
                }
            }
        }
    }

    /// A process that is older than the keeper cannot descend from it, so it need not be read again.
    fn note_older_processes(&mut self, stats: &[ProcStat]) {
        let Some(keeper) = stats.iter().find(|stat| self.is_keeper(stat.id.pid)) else {
            return;
        };
        for stat in stats {
            if stat.id.start < keeper.id.start && stat.id.start != UNKNOWN_START {
                self.new_pids.note_outsider(stat.id.pid);
            }
        }
    }

    /// A process becomes hidden when it makes itself undumpable or runs a setuid program.
    fn untrack_newly_hidden_processes(&mut self) {
        let Some(hidden) = &mut self.hidden else {
            return;
        };
        let tracked = self.processes.keys().copied();
        let newly_hidden: HashSet<Pid> = tracked.filter(|pid| is_hidden(*pid)).collect();
        for pid in &newly_hidden {
            hidden.insert(*pid);
        }
        if !newly_hidden.is_empty() {
            self.remove_gone_processes(&newly_hidden);
        }
    }

    fn is_keeper(&self, pid: Pid) -> bool {
        matches!(self.root, TreeRoot::Keeper(keeper) if keeper == pid)
    }

    fn is_keeper_or_member(&self, pid: Pid) -> bool {
        self.is_keeper(pid)
            || self.processes.contains_key(&pid)
            || self
                .hidden
                .as_ref()
                .is_some_and(|hidden| hidden.contains(pid))
    }

    /// Adds the exit records that have arrived to `snapshot`, if this host gives any.
    fn read_exit_records(&mut self, snapshot: &mut Snapshot) {
        let Some(listener) = &mut self.exit_listener else {
            return;
        };
        let exits = snapshot.exits.get_or_insert_default();
        if listener.drain_into(exits) == RecordDelivery::SomeDropped {
            snapshot.exits_lost = true;
        }
        // A container's first process starts as runc, whose other threads end at its `exec`. Their
        // records have the app's pid, and runc's peak of memory.
        if self.follows_cgroup {
            exits.retain(|exit| exit.thread == exit.pid || !exit.name.starts_with("runc:["));
        }
    }

    fn read_total_cpu(&mut self) -> Option<u64> {
        let cgroup_cpu = self.cgroup_cpu.as_ref()?;
        cgroup_cpu.read_total(&mut self.reader.buffer)
    }

    /// Refreshes every process, parents first. Returns the pids of those that no longer exist.
    fn refresh_processes(&mut self) -> HashSet<Pid> {
        let mut gone = HashSet::new();
        for (pid, process) in &mut self.processes {
            if process.refresh(&mut self.reader).is_err() {
                gone.insert(*pid);
            }
        }
        gone
    }

    /// Stops tracking the processes in `gone`, and marks what their exits have made outdated.
    fn remove_gone_processes(&mut self, gone: &HashSet<Pid>) {
        let parents_of_gone: HashSet<Pid> = gone
            .iter()
            .filter_map(|pid| Some(self.processes.get(pid)?.sample.parent))
            .collect();
        for (pid, process) in &mut self.processes {
            // A parent now has its child's counters, and an orphan has a new parent. Neither need
            // have run, so their CPU clocks may not show the change.
            if parents_of_gone.contains(pid) || gone.contains(&process.sample.parent) {
                process.needs_full_read = true;
            }
        }
        self.remove_processes_where(|process| gone.contains(&process.sample.id.pid));
        self.footprints.note_lost_process();
    }

    fn remove_processes_where(&mut self, should_remove: impl Fn(&ScannedProcess) -> bool) {
        for process in self.processes.values_mut() {
            if should_remove(process) {
                self.reader.close(&mut process.open_files);
            }
        }
        self.processes.retain(|_, process| !should_remove(process));
    }

    /// Returns one entry for each process, in their order, or no entries if no read is due.
    fn read_threads_if_due(
        &mut self,
        now: Moment,
        is_window_edge: bool,
    ) -> Vec<Option<ThreadSamples>> {
        let exit_detection = match self.exit_listener {
            Some(_) => ThreadExitDetection::ExitRecords,
            None => ThreadExitDetection::CpuTimeGap,
        };
        // An exit record holds a thread's final wakeups, so with those, the edges are enough.
        // Without them, reading in between limits how many wakeups are lost when a thread exits.
        let reads_between_edges = exit_detection == ThreadExitDetection::CpuTimeGap;
        let is_due = is_window_edge || (reads_between_edges && self.thread_budget.allows_read(now));
        if !is_due {
            return Vec::new();
        }
        let cpu_at_start = thread_cpu_time();
        let mut threads = Vec::with_capacity(self.processes.len());
        for process in self.processes.values_mut() {
            threads.push(process.read_threads(exit_detection, &mut self.reader.buffer));
        }
        self.thread_budget.charge_since(cpu_at_start);
        threads
    }
}
