//! One process from start to reaping: its counters as far as known, and how much of them is new.

use std::collections::HashMap;
use std::sync::Arc;

use super::label::LabelId;
use super::memory::MemoryLevel;
use super::tally::{Pool, Tally};
use crate::platform::{IoCounters, Pid, ProcessId, ProcessIdentity, ProcessSample, TaskExit};

/// Numbers lives in the order in which we learn of them. Unlike a pid, it is never used again.
pub type Serial = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Parent {
    #[default]
    Outside,
    Keeper,
    Life(Serial),
}

#[derive(Clone, Copy, Default)]
struct Thread {
    wakeups: u64,
    exited: bool,
}

#[derive(Default)]
pub struct Life {
    pub pid: Pid,
    /// `None` while it is known from exit records alone.
    pub id: Option<ProcessId>,
    pub parent: Parent,
    pub identity: Arc<ProcessIdentity>,
    /// `None` until it is known to belong to the tree.
    pub label: Option<LabelId>,
    pub relabel: bool,
    /// The snapshot that last showed it, or that first mentioned it.
    pub round: u64,
    /// Its last thread has reported its exit.
    pub finished: bool,
    /// The keeper reaped it, and so read its final counters.
    pub settled: bool,
    pub ignores_children: bool,
    /// What is not yet charged to its label.
    pub uncharged: Tally,
    pub pool: Pool,
    pub cpu: u64,
    pub reaped_cpu: u64,
    reaped_mark: u64,
    /// `None` after a sighting that could not read it.
    pub io: Option<IoCounters>,
    threads: HashMap<Pid, Thread>,
    /// The sums over its exit records.
    recorded: (u64, IoCounters),
    alive: bool,
    rss: Option<u64>,
    footprint: Option<u64>,
    previous_rss: u64,
    peak_rss: u64,
    /// A peak reached since the snapshot before.
    new_peak: u64,
}

impl Life {
    pub fn new(pid: Pid, round: u64) -> Self {
        Self {
            pid,
            round,
            io: Some(IoCounters::default()),
            relabel: true,
            ..Self::default()
        }
    }

    pub fn thread_exited(&mut self, exit: &TaskExit) {
        let (cpu, io) = &mut self.recorded;
        *cpu += exit.cpu;
        io.writes += exit.io.writes;
        io.disk_writes += exit.io.disk_writes;
        let (cpu, io) = self.recorded;
        self.raise_cpu(cpu);
        if self.io.is_some() {
            self.raise_io(io);
        }
        self.raise_peak(exit.peak_rss);
        let thread = self.threads.entry(exit.thread).or_default();
        let before = if thread.exited { 0 } else { thread.wakeups };
        self.uncharged.wakeups += exit.wakeups.saturating_sub(before);
        *thread = Thread {
            wakeups: exit.wakeups.max(before),
            exited: true,
        };
        // Other threads have names of their own.
        if exit.thread == exit.pid || self.identity.name.is_empty() {
            self.rename(&exit.name);
        }
        self.finished |= exit.last;
    }

    pub fn sighted(&mut self, seen: &ProcessSample, forked: bool) {
        self.id = Some(seen.id);
        if seen.identity.cmdline.is_none() {
            self.rename(&seen.identity.name);
        } else if !Arc::ptr_eq(&self.identity, &seen.identity) {
            (self.identity, self.relabel) = (seen.identity.clone(), true);
        }
        self.ignores_children = seen.ignores_sigchld;
        self.uncharged.children_lost |= seen.ignores_sigchld && forked;
        self.raise_cpu(seen.cpu);
        if seen.reap_marker != self.reaped_mark || seen.reaped_cpu > self.reaped_cpu {
            self.pool.cpu += seen.reaped_cpu.saturating_sub(self.reaped_cpu) as i64;
            (self.pool.reapers, self.uncharged.reaped) = (1, true);
            (self.reaped_cpu, self.reaped_mark) =
                (self.reaped_cpu.max(seen.reaped_cpu), seen.reap_marker);
        }
        match seen.io {
            Some(io) if self.io.is_some() => self.raise_io(io),
            io => (self.io, self.uncharged.io_unreadable) = (io, true),
        }
        if let Some(threads) = &seen.threads {
            self.uncharged.threads_lost |= threads.some_exited;
            let before = std::mem::take(&mut self.threads);
            for &(id, wakeups) in &threads.wakeups {
                // A count that went down belongs to a new thread with an old one's id.
                let known = before
                    .get(&id)
                    .copied()
                    .filter(|known| known.wakeups <= wakeups)
                    .unwrap_or_default();
                self.uncharged.wakeups += wakeups - known.wakeups;
                self.threads.insert(id, Thread { wakeups, ..known });
            }
        } else if self.threads.len() > 1 && self.recorded.0 > 0 {
            // The main thread stays listed, as a zombie, for as long as its process is.
            self.threads
                .retain(|id, thread| !thread.exited || *id == seen.id.pid);
        }
        (self.alive, self.rss, self.footprint) = (!seen.ended, seen.rss, seen.footprint);
        self.raise_peak(seen.peak_rss);
        if self.alive {
            // It goes down at an `exec`, and when a window resets it.
            self.peak_rss = seen.peak_rss;
        }
    }

    /// Takes a name that came without a command line, unless it is the one we have, perhaps cut short.
    fn rename(&mut self, name: &str) {
        let same =
            self.identity.name == name || name.len() == 15 && self.identity.name.starts_with(name);
        if !same {
            (self.identity, self.relabel) = (
                Arc::new(ProcessIdentity {
                    name: name.into(),
                    cmdline: None,
                }),
                true,
            );
        }
    }

    fn raise_cpu(&mut self, cpu: u64) {
        self.uncharged.cpu += cpu.saturating_sub(self.cpu);
        self.cpu = self.cpu.max(cpu);
    }

    fn raise_io(&mut self, to: IoCounters) {
        let from = self.io.unwrap_or_default();
        let to = IoCounters {
            writes: to.writes.max(from.writes),
            disk_writes: to.disk_writes.max(from.disk_writes),
        };
        self.uncharged.writes += (to.writes - from.writes) as i64;
        self.uncharged.disk_writes += (to.disk_writes - from.disk_writes) as i64;
        self.io = Some(to);
    }

    fn raise_peak(&mut self, peak: u64) {
        if peak > self.peak_rss {
            (self.peak_rss, self.new_peak) = (peak, peak);
        }
    }

    /// Its memory in this snapshot, in which it is `listed` or not.
    pub fn level(&mut self, listed: bool) -> MemoryLevel {
        let alive = listed && self.alive;
        let rss = self.rss.filter(|_| alive).unwrap_or(0);
        let floor = rss.min(std::mem::replace(&mut self.previous_rss, rss));
        MemoryLevel {
            processes: u64::from(alive),
            rss,
            footprint: self.footprint.filter(|_| alive).unwrap_or(0),
            floor,
            spike: std::mem::take(&mut self.new_peak).saturating_sub(floor),
            rss_unreadable: alive && self.rss.is_none(),
            footprint_unreadable: alive && self.footprint.is_none(),
        }
    }
}
