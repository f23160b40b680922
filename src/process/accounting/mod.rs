//! What a tree used in a window, as a pure function of its snapshots.
//!
//! Each process's own counters are charged as they grow. When a process is reaped, the kernel adds all
//! that it ever used to its reaper's counters; the part that was charged already is taken off again, and
//! what is left is the reaper's *pool*: CPU of descendants that was never seen on them. Exit records put
//! names to most of it, and a cgroup gives the total whatever else was missed.

mod label;
mod life;
mod memory;
mod roster;
#[cfg(test)]
mod simulation;
mod tally;
mod usage;

pub use label::{MAX_GROUPS, ProcessMatcher};
use memory::Memory;
pub use memory::MemoryLevel;
use roster::Roster;
use tally::Books;
pub use usage::{Usage, WindowUsage};

use crate::platform::{Moment, Pid, Snapshot, TreeRoot};

pub struct TreeAccounting {
    roster: Roster,
    books: Books,
    memory: Memory,
    opened: Moment,
    latest: Moment,
}

impl TreeAccounting {
    /// The window is open from the start, with an empty tree, until [`open`](Self::open) starts another.
    pub fn new(root: TreeRoot, groups: Vec<ProcessMatcher>) -> Self {
        Self {
            roster: Roster::new(root),
            books: Books::new(groups),
            memory: Memory::default(),
            opened: Moment::default(),
            latest: Moment::default(),
        }
    }

    /// Names the process from which all others descend, and the moment from which its life is measured.
    pub fn launched(&mut self, pid: Pid, at: Moment) {
        self.roster.launched = Some(pid);
        (self.opened, self.books.from_launch) = (at, true);
    }

    /// Takes in the next snapshot, and returns the tree's present level.
    pub fn record(&mut self, snapshot: &Snapshot) -> MemoryLevel {
        self.books.observe(snapshot);
        let levels = self.roster.record(snapshot, &mut self.books);
        self.latest = snapshot.at;
        self.memory.record(
            snapshot.at,
            levels,
            snapshot.has_footprint,
            &self.books.labels,
        )
    }

    /// Starts a window at the snapshot recorded last. Nothing before it counts.
    pub fn open_window(&mut self) {
        self.books.reset();
        self.roster.reset(&mut self.books);
        self.memory.reset(&self.books.labels);
        self.opened = self.latest;
    }

    /// The CPU charged so far in this window, in nanoseconds.
    pub fn cpu_so_far(&self) -> u64 {
        usage::total_cpu(&self.books, &self.roster.pools(&self.books)).0
    }

    /// The window up to the snapshot recorded last.
    pub fn usage(&self) -> WindowUsage {
        usage::of(
            &self.books,
            self.roster.pools(&self.books),
            &self.memory,
            self.roster.is_empty(),
        )
    }

    /// When the window opened, and when its last snapshot was taken.
    pub fn window_bounds(&self) -> (Moment, Moment) {
        (self.opened, self.latest)
    }
}
