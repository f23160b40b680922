//! Which life each record and sighting belongs to, who descends from whom, and who reaped whom.

use std::collections::{BTreeMap, HashMap};

use super::label::{LabelId, slot};
use super::life::{Life, Parent, Serial};
use super::memory::MemoryLevel;
use super::tally::{Books, Owner, Pool};
use crate::platform::{Pid, ProcessId, ProcessSample, Snapshot, TreeRoot};

pub struct Roster {
    keeper: Option<Pid>,
    pub launched: Option<Pid>,
    /// The groups of the launched process, which every other process is under.
    below_launched: u64,
    lives: BTreeMap<Serial, Life>,
    by_id: HashMap<ProcessId, Serial>,
    /// The newest life with each pid.
    by_pid: HashMap<Pid, Serial>,
    next: Serial,
    round: u64,
}

impl Roster {
    pub fn new(root: TreeRoot) -> Self {
        let (keeper, launched) = match root {
            TreeRoot::Keeper(keeper) => (Some(keeper), None),
            TreeRoot::Attached(process) => (None, Some(process.pid)),
        };
        let (lives, by_id, by_pid) = Default::default();
        Self {
            keeper,
            launched,
            below_launched: 0,
            lives,
            by_id,
            by_pid,
            next: 0,
            round: 0,
        }
    }

    /// Charges what is new in `snapshot`, and returns the memory in it by label.
    pub fn record(&mut self, snapshot: &Snapshot, books: &mut Books) -> Vec<MemoryLevel> {
        self.round += 1;
        for exit in snapshot.exits.iter().flatten() {
            let parent = exit
                .last
                .then(|| self.parent(exit.parent, Self::unfinished));
            let serial = self.unfinished(exit.pid);
            let life = self.life(serial);
            life.thread_exited(exit);
            life.parent = parent.unwrap_or(life.parent);
        }
        for reaped in &snapshot.reaped {
            let serial = self.sight(&reaped.process, snapshot.forked);
            let life = self.life(serial);
            (life.parent, life.settled, life.finished) = (Parent::Keeper, true, true);
        }
        let listed: Vec<Serial> = snapshot
            .processes
            .iter()
            .map(|seen| self.sight(seen, snapshot.forked))
            .collect();
        for (serial, seen) in listed.into_iter().zip(&snapshot.processes) {
            let parent = self.parent(seen.parent, |roster, pid| {
                roster.by_pid.get(&pid).copied().unwrap_or(Serial::MAX)
            });
            self.life(serial).parent = parent;
        }
        self.label_all(books);
        self.settle_departures(books);
        self.charge(books)
    }

    fn life(&mut self, serial: Serial) -> &mut Life {
        self.lives.entry(serial).or_default()
    }

    fn begin(&mut self, pid: Pid) -> Serial {
        self.next += 1;
        self.lives.insert(self.next, Life::new(pid, self.round));
        self.by_pid.insert(pid, self.next);
        self.next
    }

    /// The life that has `pid` and has not reported its end. It is a new one if none is known.
    fn unfinished(&mut self, pid: Pid) -> Serial {
        let known = self
            .by_pid
            .get(&pid)
            .filter(|serial| self.lives.get(serial).is_some_and(|life| !life.finished));
        known.copied().unwrap_or_else(|| self.begin(pid))
    }

    fn parent(&mut self, pid: Pid, find: impl FnOnce(&mut Self, Pid) -> Serial) -> Parent {
        if self.keeper == Some(pid) {
            Parent::Keeper
        } else {
            Parent::Life(find(self, pid))
        }
    }

    fn sight(&mut self, seen: &ProcessSample, forked: bool) -> Serial {
        let serial = self.by_id.get(&seen.id).copied().unwrap_or_else(|| {
            // Exit records may have told of it already.
            let fits = |life: &Life| life.id.is_none() && (seen.ended || !life.finished);
            let told = self
                .by_pid
                .get(&seen.id.pid)
                .filter(|serial| self.lives.get(serial).is_some_and(fits));
            let serial = told.copied().unwrap_or_else(|| self.begin(seen.id.pid));
            self.by_id.insert(seen.id, serial);
            serial
        });
        let round = self.round;
        let life = self.life(serial);
        life.round = round;
        life.sighted(seen, forked);
        serial
    }

    /// Labels every life that belongs to the tree, each after its ancestors.
    fn label_all(&mut self, books: &mut Books) {
        let mut waiting: Vec<Serial> = self
            .lives
            .iter()
            .filter(|(_, life)| life.relabel)
            .map(|(serial, _)| *serial)
            .collect();
        waiting.sort_by_key(|serial| Some(self.lives[serial].pid) != self.launched);
        for first in waiting {
            let mut chain = Vec::new();
            let mut next = Parent::Life(first);
            while let Parent::Life(serial) = next
                && let Some(life) = self.lives.get_mut(&serial).filter(|life| life.relabel)
            {
                (life.relabel, next) = (false, life.parent);
                chain.push(serial);
            }
            chain
                .into_iter()
                .rev()
                .for_each(|serial| self.label(serial, books));
        }
    }

    fn label(&mut self, serial: Serial, books: &mut Books) {
        let life = &self.lives[&serial];
        let parent = match life.parent {
            Parent::Life(parent) => self.lives.get(&parent).and_then(|parent| parent.label),
            Parent::Keeper | Parent::Outside => None,
        };
        if life.id.is_none() && life.parent != Parent::Keeper && parent.is_none() {
            self.life(serial).relabel = true;
            return;
        }
        let is_launched = Some(life.pid) == self.launched;
        let labels = &mut books.labels;
        // An orphan stays under the groups that it was seen under.
        let under = life.label.map_or(0, |label| labels.all[label].under)
            | parent.map_or(0, |parent| labels.all[parent].above_children())
            | if is_launched { 0 } else { self.below_launched };
        let label = labels.of(&life.identity, under);
        if is_launched {
            self.below_launched = labels.all[label].member;
        }
        let life = self.life(serial);
        life.uncharged.turnover |= life.label.is_none() && !is_launched;
        life.label = Some(label);
    }

    fn is_listed(&self, life: &Life) -> bool {
        life.id.is_some() && life.round == self.round
    }

    /// Takes what each departed process was charged off its reaper, whose counters now hold it too.
    fn settle_departures(&mut self, books: &mut Books) {
        let departed = self.lives.iter().filter(|(_, life)| !self.is_listed(life));
        let departed: Vec<(Serial, LabelId)> = departed
            .filter_map(|(serial, life)| Some((*serial, life.label?)))
            .collect();
        for (serial, label) in departed {
            let (reaper, counted) = self.reaper_of(serial);
            let life = self.life(serial);
            (life.uncharged.turnover, life.uncharged.end_unseen) = (true, true);
            let (cpu, io) = (life.cpu + life.reaped_cpu, life.io.unwrap_or_default());
            let owner = if life.finished {
                Owner::Only(label)
            } else {
                Owner::Unknown
            };
            let Some(reaper) = reaper.map(|reaper| self.life(reaper)) else {
                books.strayed = true;
                continue;
            };
            reaper.pool = Pool {
                owner: reaper.pool.owner.and(owner),
                reapers: 1,
                ..reaper.pool
            };
            reaper.uncharged.children_lost |= !counted;
            if counted {
                reaper.pool.cpu -= cpu as i64;
            }
            if counted && reaper.io.is_some() && !books.reaping_loses_writes {
                reaper.uncharged.writes -= io.writes as i64;
                reaper.uncharged.disk_writes -= io.disk_writes as i64;
            }
        }
    }

    /// The nearest ancestor whose counters were read after the departure, and whether they hold it.
    fn reaper_of(&self, mut serial: Serial) -> (Option<Serial>, bool) {
        let mut counted = true;
        for _ in 0..self.lives.len() {
            let Parent::Life(above) = self.lives[&serial].parent else {
                break;
            };
            let Some(parent) = self.lives.get(&above) else {
                break;
            };
            counted &= !parent.ignores_children;
            if self.is_listed(parent) {
                return (Some(above), counted);
            }
            serial = above;
        }
        (None, false)
    }

    /// Charges every member, and forgets those that are gone and the host's other processes.
    fn charge(&mut self, books: &mut Books) -> Vec<MemoryLevel> {
        let mut levels = Vec::new();
        self.lives.retain(|serial, life| {
            let listed = life.id.is_some() && life.round == self.round && !life.settled;
            if let Some(label) = life.label {
                life.uncharged.present = true;
                life.uncharged.turnover |= life.settled && Some(life.pid) != self.launched;
                life.uncharged.threads_lost |= life.settled;
                books.tally(label).add(&std::mem::take(&mut life.uncharged));
                slot::<MemoryLevel>(&mut levels, label).add(&life.level(listed));
                if !listed {
                    slot::<Pool>(&mut books.closed_pools, label).add(life.pool);
                }
            }
            // A stranger's parent may turn out to be ours in the next snapshot.
            let keep = listed || life.label.is_none() && life.round == self.round;
            if !keep {
                life.id.inspect(|id| _ = self.by_id.remove(id));
                if self.by_pid.get(&life.pid) == Some(serial) {
                    self.by_pid.remove(&life.pid);
                }
                self.launched
                    .take_if(|launched| *launched == life.pid && life.label.is_some());
            }
            keep
        });
        levels
    }

    pub fn reset(&mut self, books: &mut Books) {
        for life in self.lives.values_mut() {
            (life.pool, life.uncharged) = Default::default();
            if let Some(label) = life.label {
                books.tally(label).present = true;
            }
        }
    }

    /// The window's pools, by the label of their reapers.
    pub fn pools(&self, books: &Books) -> Vec<Pool> {
        let mut pools = books.closed_pools.clone();
        for life in self.lives.values().filter(|life| life.pool.reapers > 0) {
            life.label
                .inspect(|label| slot::<Pool>(&mut pools, *label).add(life.pool));
        }
        pools
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }
}
