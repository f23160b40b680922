//! From `rusage_info`, as the kernel gives it, to sightings and to the tree's totals.

use std::collections::HashMap;

use crate::platform::{IoCounters, ProcessId, ProcessSample, ThreadSamples, TreeCounter};

/// One reading of one process. CPU is in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    /// CPU, interrupt wakeups and package-idle wakeups.
    pub own: [u64; 3],
    /// The same of the children that it has reaped, and of theirs.
    children: [u64; 3],
    /// How long those lived, which grows at every reap.
    children_lived: u64,
    rss: u64,
    footprint: u64,
    peak_footprint: u64,
    io: IoCounters,
    billed: u64,
    /// Only in version 6.
    modelled: Option<u64>,
}

impl Counters {
    /// `words` is a `rusage_info_v4` or `_v6`, whose times are in ticks of `frequency`.
    pub fn new(words: &[u64], frequency: u64) -> Option<Self> {
        // The fields follow a UUID of two words.
        let fields = words
            .get(2..)
            .filter(|fields| fields.len() >= 35 && frequency > 0)?;
        let field = |index: usize| fields[index];
        let cpu = |user: usize| {
            ((u128::from(field(user)) + u128::from(field(user + 1))) * 1_000_000_000
                / u128::from(frequency)) as u64
        };
        Some(Self {
            own: [cpu(0), field(3), field(2)],
            children: [cpu(10), field(13), field(12)],
            children_lived: field(15),
            rss: field(6),
            footprint: field(7),
            peak_footprint: field(28),
            io: IoCounters {
                writes: field(27),
                disk_writes: field(17),
            },
            billed: field(31),
            modelled: fields.get(40).copied(),
        })
    }
}

/// One process's counters, made to only ever grow.
#[derive(Clone, Default)]
struct Account {
    last: Counters,
    children: [u64; 3],
    writes: u64,
    reaps: u64,
    peak_rss: u64,
    seen: ProcessSample,
}

impl Account {
    fn advance(&mut self, mut seen: ProcessSample, now: Option<Counters>) {
        let (last, is_read) = (self.last, now.is_some());
        let now = now.unwrap_or(last);
        // An exec starts the children's counters again. If the kernel reaps them, it adds them twice.
        let base = if now.children_lived < last.children_lived {
            [0; 3]
        } else {
            last.children
        };
        if now.children_lived != last.children_lived && now.children_lived > 0 {
            self.reaps += 1;
            for index in (0..3).filter(|_| !seen.ignores_sigchld) {
                self.children[index] += now.children[index].saturating_sub(base[index]);
            }
        }
        // Logical writes go down when a file is deleted before it reaches the disk.
        self.writes += now.io.writes.saturating_sub(last.io.writes);
        // There is no peak of the RSS, but a new peak of the footprint shows by how much both were higher.
        let spike = if now.peak_footprint > last.peak_footprint && !seen.ended {
            now.peak_footprint.saturating_sub(now.footprint)
        } else {
            0
        };
        self.peak_rss = (now.rss + spike).max(seen.peak_rss);
        self.last = Counters {
            own: [0, 1, 2].map(|index| now.own[index].max(last.own[index])),
            ..now
        };

        (seen.cpu, seen.reaped_cpu, seen.reap_marker) =
            (self.last.own[0], self.children[0], self.reaps);
        (seen.rss, seen.footprint, seen.peak_rss) = (
            is_read.then_some(now.rss),
            is_read.then_some(now.footprint),
            self.peak_rss,
        );
        seen.io = is_read.then_some(IoCounters {
            writes: self.writes,
            ..now.io
        });
        seen.threads = Some(ThreadSamples {
            wakeups: vec![(seen.id.pid, self.last.own[1])],
            some_exited: false,
        });
        self.seen = seen;
    }

    /// In the order of `NAMES`.
    fn counts(&self) -> [u64; 4] {
        let Self { last, children, .. } = self;
        [
            last.own[1] + children[1],
            last.own[2] + children[2],
            last.billed,
            last.modelled.unwrap_or(0),
        ]
    }
}

/// A reaper inherits the first two, and nobody the others.
const NAMES: [&str; 4] = ["wakeups", "idle_wakeups", "billed_proxy", "cpu_proxy"];

#[derive(Default)]
pub struct Accounts {
    live: HashMap<ProcessId, Account>,
    /// What is in no live process's counters.
    retired: [TreeCounter; 4],
    has_model: bool,
}

impl Accounts {
    /// `reaped` are the keeper's, with their final counters, and `listed` all that are still there. Each sighting has
    /// its identity, and is returned with its figures. `None` is a process that we may not read.
    pub fn record(
        &mut self,
        reaped: Vec<(ProcessSample, Option<Counters>)>,
        listed: Vec<(ProcessSample, Option<Counters>)>,
    ) -> [Vec<ProcessSample>; 2] {
        let (mut before, mut reapers) = (std::mem::take(&mut self.live), Vec::new());
        let all = [(reaped, true), (listed, false)].map(|(list, is_final)| {
            let read = |(seen, counters): (ProcessSample, Option<Counters>)| {
                let mut account = before.remove(&seen.id).unwrap_or_default();
                let (reaps, is_lost) = (account.reaps, seen.ignores_sigchld);
                self.has_model |= counters
                    .is_some_and(|counters| counters.modelled.is_some_and(|count| count > 0));
                account.advance(seen, counters);
                if counters.is_none() || account.reaps > reaps {
                    self.miss(if is_lost || counters.is_none() { 0 } else { 2 });
                    reapers.extend((!is_lost).then_some(account.seen.id.pid));
                }
                if is_final {
                    self.retire(&account, 0);
                } else {
                    self.live.insert(account.seen.id, account.clone());
                }
                account.seen
            };
            list.into_iter().map(read).collect()
        });
        for gone in before.values() {
            let is_inherited = reapers.contains(&gone.seen.parent)
                || before.keys().any(|id| id.pid == gone.seen.parent);
            let first = if is_inherited { 2 } else { 0 };
            self.retire(gone, first);
            self.miss(first);
        }
        all
    }

    fn retire(&mut self, account: &Account, first: usize) {
        self.retired
            .iter_mut()
            .zip(account.counts())
            .skip(first)
            .for_each(|(total, count)| total.count += count);
    }

    fn miss(&mut self, first: usize) {
        self.retired[first..]
            .iter_mut()
            .for_each(|total| total.misses += 1);
    }

    pub fn totals(&self) -> Vec<(&'static str, TreeCounter)> {
        let total = |index: usize| {
            let live: u64 = self
                .live
                .values()
                .map(|account| account.counts()[index])
                .sum();
            (
                NAMES[index],
                TreeCounter {
                    count: self.retired[index].count + live,
                    ..self.retired[index]
                },
            )
        };
        (0..if self.has_model { 4 } else { 3 }).map(total).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With these fields of `rusage_info_v6`, on Apple Silicon's 24 MHz clock.
    fn read(pid: i32, parent: i32, fields: &[(usize, u64)]) -> (ProcessSample, Option<Counters>) {
        let mut words = [0; 64];
        fields
            .iter()
            .for_each(|(index, value)| words[2 + index] = *value);
        let seen = ProcessSample {
            id: ProcessId {
                pid,
                start: pid as u64,
            },
            parent,
            ..ProcessSample::default()
        };
        (seen, Counters::new(&words, 24_000_000))
    }

    #[test]
    fn ticks_become_nanoseconds_and_counters_survive_an_exec_and_a_deleted_file() {
        let mut accounts = Accounts::default();
        let mut look = |fields| accounts.record(Vec::new(), vec![read(1, 0, fields)])[1].remove(0);
        let first = look(&[
            (0, 24_000_000),
            (1, 3),
            (10, 48),
            (15, 9),
            (27, 500),
            (6, 70),
            (7, 50),
            (28, 350),
        ]);
        assert_eq!(
            (first.cpu, first.reaped_cpu, first.peak_rss),
            (1_000_000_125, 2000, 370)
        );
        look(&[(27, 100), (28, 350)]);
        let later = look(&[(10, 24), (15, 4), (27, 130), (6, 70), (7, 50), (28, 350)]);
        assert_eq!(
            (
                later.cpu,
                later.reaped_cpu,
                later.io.unwrap().writes,
                later.peak_rss
            ),
            (1_000_000_125, 3000, 530, 70)
        );
    }

    #[test]
    fn a_reaped_childs_wakeups_count_once_and_an_orphans_end_is_a_miss() {
        let mut accounts = Accounts::default();
        let mut look = |reaped, listed| {
            accounts.record(reaped, listed);
            accounts
                .totals()
                .into_iter()
                .map(|(_, total)| (total.count, total.misses > 0))
                .collect::<Vec<_>>()
        };
        let (child, orphan) = (read(3, 2, &[(3, 7), (40, 5)]), || read(4, 1, &[(3, 100)]));
        assert_eq!(
            look(vec![], vec![read(2, 9, &[(3, 10)]), child, orphan()])[0],
            (117, false)
        );
        let after = look(
            vec![],
            vec![read(2, 9, &[(3, 11), (13, 8), (15, 1)]), orphan()],
        );
        assert_eq!((after[0], after[3]), ((119, false), (5, true)));
        assert_eq!(
            look(
                vec![read(2, 9, &[(3, 12), (13, 8), (15, 1)])],
                vec![orphan()]
            )[0],
            (120, false)
        );
        assert_eq!(look(vec![], vec![])[0], (120, true));
    }

    #[test]
    fn children_that_the_kernel_reaps_are_not_counted_twice() {
        let (seen, counters) = read(2, 9, &[(10, 480), (13, 16), (15, 2)]);
        let mut accounts = Accounts::default();
        let [_, listed] = accounts.record(
            Vec::new(),
            vec![(
                ProcessSample {
                    ignores_sigchld: true,
                    ..seen
                },
                counters,
            )],
        );
        assert_eq!(
            (listed[0].reaped_cpu, accounts.totals()[0].1),
            (
                0,
                TreeCounter {
                    count: 0,
                    misses: 1
                }
            )
        );
    }
}
