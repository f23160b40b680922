//! What has been charged in the present window, by label.

use super::label::{LabelId, Labels, ProcessMatcher, slot};
use crate::platform::{Snapshot, TreeCounter};

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub cpu: u64,
    pub wakeups: u64,
    /// Signed, because what a reaped child was already charged is taken off its reaper.
    pub writes: i64,
    pub disk_writes: i64,
    /// Such a process existed in the window.
    pub present: bool,
    /// One started or ended, so others like it may have come and gone unseen.
    pub turnover: bool,
    /// One ended, and its final counters went to its parent rather than to us.
    pub end_unseen: bool,
    /// One reaped a child.
    pub reaped: bool,
    /// One lets the kernel reap its children, and may have had some.
    pub children_lost: bool,
    pub threads_lost: bool,
    pub io_unreadable: bool,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.cpu += other.cpu;
        self.wakeups += other.wakeups;
        self.writes += other.writes;
        self.disk_writes += other.disk_writes;
        self.present |= other.present;
        self.turnover |= other.turnover;
        self.end_unseen |= other.end_unseen;
        self.reaped |= other.reaped;
        self.children_lost |= other.children_lost;
        self.threads_lost |= other.threads_lost;
        self.io_unreadable |= other.io_unreadable;
    }
}

/// Whose CPU a pool holds, as far as exit records tell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Owner {
    #[default]
    Nobody,
    Only(LabelId),
    Unknown,
}

impl Owner {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nobody, owner) | (owner, Self::Nobody) => owner,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }
}

/// The CPU of reaped descendants that was not charged to them. Rounding can leave it below zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pool {
    pub cpu: i64,
    pub owner: Owner,
    /// How many reapers it is the sum of; each can be off by two clock ticks.
    pub reapers: u32,
}

impl Pool {
    pub fn add(&mut self, other: Self) {
        *self = Self {
            cpu: self.cpu + other.cpu,
            owner: self.owner.and(other.owner),
            reapers: self.reapers + other.reapers,
        };
    }
}

pub struct Books {
    pub labels: Labels,
    pub tallies: Vec<Tally>,
    /// The pools of reapers that are gone, by their label.
    pub closed_pools: Vec<Pool>,
    /// Every exit in the window came with a record.
    pub all_exits_recorded: bool,
    /// The kernel's total at the window's start, and now.
    pub total_cpu: (Option<u64>, Option<u64>),
    /// The window began before the tree did.
    pub from_launch: bool,
    /// The lifetime wakeups of all that the keeper reaped, descendants included.
    pub reaped_wakeups: u64,
    /// A process left the tree for a reaper that we cannot read.
    pub strayed: bool,
    pub reaping_loses_writes: bool,
    /// The backend's own totals at the window's start, and now.
    pub totals: [Vec<(&'static str, TreeCounter)>; 2],
}

impl Books {
    pub fn new(groups: Vec<ProcessMatcher>) -> Self {
        Self {
            labels: Labels::new(groups),
            tallies: Vec::new(),
            closed_pools: Vec::new(),
            all_exits_recorded: true,
            total_cpu: (Some(0), None),
            from_launch: false,
            reaped_wakeups: 0,
            strayed: false,
            reaping_loses_writes: false,
            totals: Default::default(),
        }
    }

    pub fn tally(&mut self, label: LabelId) -> &mut Tally {
        slot(&mut self.tallies, label)
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.all_exits_recorded &= snapshot.exits.is_some() && !snapshot.exits_lost;
        self.total_cpu.1 = snapshot.total_cpu;
        (self.reaping_loses_writes, self.totals[1]) =
            (snapshot.reaping_loses_writes, snapshot.totals.clone());
        self.reaped_wakeups += snapshot
            .reaped
            .iter()
            .map(|reaped| reaped.wakeups)
            .sum::<u64>();
    }

    pub fn reset(&mut self) {
        self.tallies.clear();
        self.closed_pools.clear();
        self.total_cpu.0 = self.total_cpu.1;
        self.totals[0] = self.totals[1].clone();
        (
            self.all_exits_recorded,
            self.from_launch,
            self.reaped_wakeups,
            self.strayed,
        ) = (true, false, 0, false);
    }
}
