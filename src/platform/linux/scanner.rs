//! Takes snapshots of one tree: what to read when, and in which order.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;

use super::cgroup::{Cgroup, CpuTotal};
use super::discovery::{Births, below};
use super::member::{Member, Reader};
use super::procfs::Stat;
use super::taskstats::Listener;
use crate::platform::{Moment, Pid, ReapedProcess, Snapshot, TreeRoot, thread_cpu_time};

/// Each costly kind of reading may take one part in this many of a core, between the edges of a window.
const THRIFT: u32 = 4000;
/// The footprint is read regardless of cost once the summed RSS has moved by this fraction.
const RSS_MOVED: f64 = 0.05;
/// How often a snapshot starts over because a process was reaped in the middle of it.
const RETRIES: usize = 3;

/// Spaces out a costly reading in proportion to what it cost.
#[derive(Default)]
struct Budget(Moment);

impl Budget {
    fn allows(&self, now: Moment) -> bool {
        now >= self.0
    }

    fn spend<T>(&mut self, read: impl FnOnce() -> T) -> T {
        let before = thread_cpu_time();
        let result = read();
        self.0 = Moment::now() + (thread_cpu_time() - before).min(Duration::from_secs(60)) * THRIFT;
        result
    }
}

pub struct TreeScanner {
    root: TreeRoot,
    /// Each after its parent.
    members: IndexMap<Pid, Member>,
    reader: Reader,
    births: Births,
    listener: Option<Listener>,
    total: Option<CpuTotal>,
    threads: Budget,
    footprint: Budget,
    /// The summed RSS when the footprint was last read, and whether that reading still holds.
    footprint_basis: (u64, bool),
}

impl TreeScanner {
    /// Make it before the launch, so that no exit is missed.
    pub fn new(root: TreeRoot, exit_records: bool) -> Self {
        let mut reader = Reader::new();
        let attached = match root {
            TreeRoot::Attached(id) => {
                Stat::of(id.pid, &mut reader.buffer).filter(|stat| stat.id == id)
            }
            TreeRoot::Keeper(_) => None,
        };
        Self {
            root,
            members: attached
                .into_iter()
                .map(|stat| (stat.id.pid, Member::new(stat)))
                .collect(),
            reader,
            births: Births::new(),
            listener: exit_records.then(Listener::open).and_then(Result::ok),
            total: None,
            threads: Budget::default(),
            footprint: Budget::default(),
            footprint_basis: (0, false),
        }
    }

    /// Takes the tree's total from the cgroup that it was launched into.
    pub fn use_cgroup(&mut self, cgroup: &Cgroup) {
        self.total = cgroup.cpu_total().ok();
    }

    /// Starts every member's peak RSS afresh.
    pub fn reset_peaks(&mut self) {
        self.discover(true);
        self.members.values().for_each(Member::reset_peak);
    }

    /// An `edge` of a window reads everything. `reaped` gives what the keeper has reaped, and with `true`
    /// first waits for word of all that it has reaped so far.
    pub fn snapshot(
        &mut self,
        edge: bool,
        mut reaped: impl FnMut(bool) -> Vec<ReapedProcess>,
    ) -> Snapshot {
        let mut snapshot = Snapshot {
            forked: self.discover(edge),
            ..Snapshot::default()
        };
        self.members
            .values_mut()
            .for_each(|member| member.stale |= edge);
        // A child's counters move to its parent when it is reaped. Parents are read first, so a pass in
        // which no process vanishes counts each one exactly once.
        for attempt in 0..=RETRIES {
            snapshot.reaped.extend(reaped(edge || attempt > 0));
            if let Some(listener) = &mut self.listener {
                snapshot.exits_lost |= !listener.drain(snapshot.exits.get_or_insert_default());
            }
            snapshot.at = Moment::now();
            snapshot.total_cpu = self
                .total
                .as_ref()
                .and_then(|total| total.read(&mut self.reader.buffer));
            let mut gone: HashSet<Pid> = self
                .members
                .iter_mut()
                .filter_map(|(pid, member)| {
                    member.refresh(&mut self.reader).is_none().then_some(*pid)
                })
                .collect();
            if attempt == RETRIES {
                // Their exits have not been fetched, so they stay as last seen until the next snapshot.
                let fetched = snapshot.reaped.iter().map(|reaped| reaped.process.id.pid);
                gone = fetched.filter(|pid| gone.contains(pid)).collect();
            }
            self.forget(&gone);
            if gone.is_empty() {
                break;
            }
        }
        self.members.retain(|_, member| {
            let read = !member.seen.identity.name.is_empty() || !member.stale;
            if !read {
                self.reader.release(member);
            }
            read
        });
        self.finish(snapshot, edge)
    }

    /// Returns whether anything on the host may have forked.
    fn discover(&mut self, thorough: bool) -> bool {
        let candidates = self.births.look(thorough, &mut self.reader.buffer);
        let new = candidates
            .pids
            .into_iter()
            .filter(|pid| !self.members.contains_key(pid));
        let new = new
            .filter_map(|pid| Stat::of(pid, &mut self.reader.buffer))
            .collect();
        let in_tree = |pid| {
            matches!(self.root, TreeRoot::Keeper(keeper) if keeper == pid)
                || self.members.contains_key(&pid)
        };
        for stat in below(new, in_tree) {
            self.members.insert(stat.id.pid, Member::new(stat));
        }
        candidates.forked
    }

    fn forget(&mut self, gone: &HashSet<Pid>) {
        if gone.is_empty() {
            return;
        }
        let parents: HashSet<Pid> = gone
            .iter()
            .filter_map(|pid| Some(self.members.get(pid)?.seen.parent))
            .collect();
        self.members.retain(|pid, member| {
            // A parent has new counters, and an orphan a new parent, though neither clock need have moved.
            member.stale |= parents.contains(pid) || gone.contains(&member.seen.parent);
            if gone.contains(pid) {
                self.reader.release(member);
            }
            !gone.contains(pid)
        });
        self.footprint_basis.1 = false;
    }

    /// Adds the costly readings that are due, and the sightings.
    fn finish(&mut self, mut snapshot: Snapshot, edge: bool) -> Snapshot {
        let buffer = &mut self.reader.buffer;
        let mut threads = Vec::new();
        // Exit records complete a thread's count. Without them, reading now and then limits what an exit loses.
        let notice_exits = self.listener.is_none();
        if edge || notice_exits && self.threads.allows(snapshot.at) {
            let read = || {
                self.members
                    .values_mut()
                    .map(|member| member.read_threads(notice_exits, buffer))
                    .collect()
            };
            threads = self.threads.spend(read);
        }

        let rss: u64 = self
            .members
            .values()
            .filter_map(|member| member.seen.rss)
            .sum();
        let (rss_then, holds) = &mut self.footprint_basis;
        *holds &= !self.members.values().any(|member| member.memory_moved);
        let far = rss.abs_diff(*rss_then) as f64 > RSS_MOVED * *rss_then as f64;
        if edge || !*holds && (far || self.footprint.allows(snapshot.at)) {
            let live = self
                .members
                .values_mut()
                .filter(|member| !member.seen.ended);
            let lost = self.footprint.spend(|| {
                live.map(|member| member.read_footprint(buffer))
                    .filter(|read| !read)
                    .count()
            });
            // An edge has no later reading to fall back on.
            (*rss_then, *holds) = (rss, lost == 0 || edge && lost < self.members.len());
        }
        snapshot.has_footprint = *holds;

        snapshot.processes = self
            .members
            .values()
            .map(|member| member.seen.clone())
            .collect();
        for (process, threads) in snapshot.processes.iter_mut().zip(threads) {
            process.threads = threads;
        }
        snapshot
    }
}
