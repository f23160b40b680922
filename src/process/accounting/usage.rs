//! Closing the books: each figure for the tree, each group and each name, with what it is known to lack.

use indexmap::IndexMap;

use super::label::{Label, LabelId};
use super::memory::{Memory, Series};
use super::tally::{Books, Owner, Pool, Tally};
use crate::results::Reading;

/// `/proc` rounds the user and the system time of reaped children down to 10 ms each.
const ROUNDING: i64 = 20_000_000;
/// A figure is marked when what may be missing from it is more than this share of it.
const NEGLIGIBLE: f64 = 0.01;

const NOT_WAITED_FOR: &str =
    "a process does not wait for its children, so what they used is not kept";
const UNSEEN_END: &str = "processes ended between samples, and their last counts were not seen";
const THREADS_LOST: &str =
    "threads or processes exited between samples, and their counts went with them";
const UNREADABLE: &str = "the kernel does not let this user read it for some process";
const NO_MATCH: &str = "no process matched the group";
const TOO_SHORT: &str = "the program ended before it could be sampled";

/// CPU in seconds, wakeups as a count, sizes in bytes.
#[derive(Clone, Debug)]
pub struct Usage {
    pub cpu: Reading,
    pub wakeups: Reading,
    pub writes: Reading,
    pub disk_writes: Reading,
    pub rss: Reading,
    pub peak_rss: Reading,
    pub footprint: Reading,
    pub processes: Reading,
}

/// The processes of one name and one set of groups.
pub struct UsageRow {
    pub name: String,
    /// The indexes of their groups.
    pub groups: Vec<usize>,
    pub usage: Usage,
}

pub struct WindowUsage {
    pub tree: Usage,
    /// Each group's members, and the CPU of their descendants.
    pub groups: Vec<(Usage, Reading)>,
    pub rows: Vec<UsageRow>,
    /// The seconds of CPU that the total holds beyond the rows.
    pub unattributed: f64,
    /// Part of the tree ran outside its cgroup, so the total is from the processes' counters.
    pub left_cgroup: bool,
    /// What the backend counts for the whole tree, which stands in place of the same in `tree`.
    pub totals: Vec<(&'static str, Reading)>,
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// The tree's CPU, and whether that is the kernel's own total.
pub fn total_cpu(books: &Books, pools: &[Pool]) -> (u64, bool) {
    let own: u64 = books.tallies.iter().map(|tally| tally.cpu).sum();
    let counted = own + pools.iter().map(|pool| pool.cpu).sum::<i64>().max(0) as u64;
    // Clocks and cgroup are read a moment apart, in which a busy tree runs on.
    let slack = ROUNDING as u64
        * (1 + pools
            .iter()
            .map(|pool| u64::from(pool.reapers))
            .sum::<u64>())
        .min(10)
        + own / 100;
    let kept = books
        .total_cpu
        .0
        .zip(books.total_cpu.1)
        .map(|(from, to)| to.saturating_sub(from));
    match kept {
        Some(total) if total + slack >= counted => (total, true),
        _ => (counted, false),
    }
}

struct Closing<'a> {
    books: &'a Books,
    memory: &'a Memory,
    tallies: Vec<Tally>,
    pools: Vec<Pool>,
    /// CPU that belongs to some process that we cannot name.
    doubt: f64,
    /// The total is the kernel's own.
    exact: bool,
}

pub fn of(books: &Books, mut pools: Vec<Pool>, memory: &Memory, tree_is_gone: bool) -> WindowUsage {
    let (total, exact) = total_cpu(books, &pools);
    let mut tallies = books.tallies.clone();
    tallies.resize(books.labels.all.len(), Tally::default());
    pools.resize(tallies.len(), Pool::default());
    let unattributed = share_out(
        total,
        exact,
        books.all_exits_recorded,
        &mut tallies,
        &mut pools,
    );

    let mut closing = Closing {
        books,
        memory,
        tallies,
        pools,
        doubt: 0.0,
        exact,
    };
    let everything = closing.select(|_| true);
    let all = closing.sum(&everything);
    let lossy = all.children_lost || books.strayed;
    closing.doubt = match (lossy && !exact, all.reaped || all.end_unseen || lossy) {
        (true, _) => f64::INFINITY,
        (false, true) => seconds(unattributed),
        (false, false) => 0.0,
    };

    let mut tree = closing.usage(&everything, &everything, Some(0));
    let gap = if all.children_lost {
        NOT_WAITED_FOR
    } else {
        UNSEEN_END
    };
    tree.cpu = Reading::lower_bound_if(seconds(total), (lossy && !exact).then_some(gap));
    tree.writes = closing.written(&everything, |sum| sum.writes, books.strayed);
    tree.disk_writes = closing.written(&everything, |sum| sum.disk_writes, books.strayed);
    // The keeper's last look at a whole life covers every thread and child in it.
    let whole_life = books.from_launch && tree_is_gone && !lossy;
    if whole_life {
        tree.wakeups = Reading::Exact(books.reaped_wakeups.max(all.wakeups) as f64);
    }
    if let Reading::AtLeast(peak, _) = tree.peak_rss
        && (whole_life || books.all_exits_recorded)
    {
        tree.peak_rss = Reading::Exact(peak);
    } else if let Reading::Exact(peak) = tree.peak_rss {
        let unseen = !books.all_exits_recorded && !whole_life && (all.reaped || lossy);
        tree.peak_rss = Reading::lower_bound_if(peak, unseen.then_some(UNSEEN_END));
    }

    let [opened, now] = &books.totals;
    let total = |(name, now): &(&'static str, crate::platform::TreeCounter)| {
        let then = opened
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, then)| *then)
            .unwrap_or_default();
        (
            *name,
            Reading::lower_bound_if(
                now.count.saturating_sub(then.count) as f64,
                (now.misses > then.misses).then_some(UNSEEN_END),
            ),
        )
    };
    WindowUsage {
        totals: now.iter().map(total).collect(),
        tree,
        groups: books
            .labels
            .group_bits()
            .enumerate()
            .map(|(index, bit)| closing.group(index, bit))
            .collect(),
        rows: closing.rows(),
        unattributed: seconds(unattributed),
        left_cgroup: !exact && books.total_cpu.1.is_some(),
    }
}

/// Gives each pool to the one label that exit records show it to belong to, and returns what no label has.
fn share_out(
    total: u64,
    exact: bool,
    recorded: bool,
    tallies: &mut [Tally],
    pools: &mut [Pool],
) -> u64 {
    let mut left = total.saturating_sub(tallies.iter().map(|tally| tally.cpu).sum());
    let mut unattributed = left;
    // With a single pool, the kernel's total is a finer measure of it than the reaper's clock ticks.
    let alone = exact && recorded && pools.iter().filter(|pool| pool.reapers > 0).count() == 1;
    for (label, pool) in pools
        .iter_mut()
        .enumerate()
        .filter(|(_, pool)| pool.reapers > 0)
    {
        // Less came back than the children were seen to use: the kernel reaped them.
        tallies[label].children_lost |= pool.cpu < -ROUNDING * i64::from(pool.reapers);
        let share = if alone {
            left
        } else {
            left.min(pool.cpu.max(0) as u64)
        };
        (pool.cpu, left) = (share as i64, left - share);
        if let Owner::Only(owner) = pool.owner
            && recorded
        {
            tallies[owner].cpu += share;
            (pool.cpu, unattributed) = (0, unattributed - share);
        }
    }
    unattributed
}

impl Closing<'_> {
    fn select(&self, chosen: impl Fn(&Label) -> bool) -> Vec<LabelId> {
        (0..self.tallies.len())
            .filter(|label| chosen(&self.books.labels.all[*label]))
            .collect()
    }

    fn sum(&self, labels: &[LabelId]) -> Tally {
        let mut sum = Tally::default();
        labels
            .iter()
            .for_each(|label| sum.add(&self.tallies[*label]));
        sum
    }

    /// The figures of `members`. Writes are those of `family`, since the kernel does not keep a process's
    /// writes apart from those of the children that it has reaped.
    fn usage(&self, members: &[LabelId], family: &[LabelId], peak: Option<usize>) -> Usage {
        let sum = self.sum(members);
        let recorded = self.books.all_exits_recorded;
        let cpu = seconds(sum.cpu);
        let is_tree = peak == Some(0);
        let children_unseen = is_tree && (sum.reaped || sum.children_lost);
        let exits_unseen = !recorded && (sum.threads_lost || sum.end_unseen || children_unseen);
        let others_unseen = sum.turnover && self.doubt > NEGLIGIBLE * cpu;
        let peak = peak
            .and_then(|index| self.memory.peaks.get(index))
            .filter(|peak| **peak > 0);
        let level = |series: &Series| match series.mean(members) {
            None => Reading::Absent(TOO_SHORT.into()),
            Some((0.0, true)) => Reading::Absent(UNREADABLE.into()),
            Some((0.0, false)) => Reading::Absent("no sample caught such a process alive".into()),
            Some((mean, unreadable)) => {
                Reading::lower_bound_if(mean, unreadable.then_some(UNREADABLE))
            }
        };
        let ended = self.sum(family).end_unseen && sum.end_unseen || others_unseen;
        Usage {
            cpu: Reading::lower_bound_if(cpu, others_unseen.then_some(UNSEEN_END)),
            wakeups: Reading::lower_bound_if(
                sum.wakeups as f64,
                (exits_unseen || !recorded && others_unseen).then_some(THREADS_LOST),
            ),
            writes: self.written(family, |sum| sum.writes, ended),
            disk_writes: self.written(family, |sum| sum.disk_writes, ended),
            rss: level(&self.memory.rss),
            peak_rss: peak.map_or(Reading::Absent(TOO_SHORT.into()), |peak| {
                Reading::lower_bound_if(
                    *peak as f64,
                    (!recorded && sum.end_unseen).then_some(UNSEEN_END),
                )
            }),
            footprint: level(&self.memory.footprint),
            processes: self
                .memory
                .processes
                .mean(members)
                .map_or(Reading::Absent(TOO_SHORT.into()), |(mean, _)| {
                    Reading::Exact(mean)
                }),
        }
    }

    fn written(&self, family: &[LabelId], pick: fn(&Tally) -> i64, ended: bool) -> Reading {
        let sum = self.sum(family);
        let ended = ended || self.books.reaping_loses_writes && (sum.reaped || sum.end_unseen);
        let gaps = [
            (sum.io_unreadable, UNREADABLE),
            (sum.children_lost, NOT_WAITED_FOR),
            (ended, UNSEEN_END),
        ];
        match (pick(&sum).max(0), gaps.into_iter().find(|(open, _)| *open)) {
            (0, Some((_, why))) => Reading::Absent(why.into()),
            (bytes, gap) => Reading::lower_bound_if(bytes as f64, gap.map(|(_, why)| why)),
        }
    }

    fn group(&self, index: usize, bit: u64) -> (Usage, Reading) {
        let members = self.select(|label| label.member & bit != 0);
        let family = self.select(|label| label.above_children() & bit != 0);
        let mut usage = self.usage(&members, &family, Some(index + 1));
        let sum = self.sum(&members);
        if !sum.present {
            let absent = || Reading::Absent(NO_MATCH.into());
            let (cpu, wakeups, writes, disk_writes) = (absent(), absent(), absent(), absent());
            let (rss, peak_rss, footprint) = (absent(), absent(), absent());
            return (
                Usage {
                    cpu,
                    wakeups,
                    writes,
                    disk_writes,
                    rss,
                    peak_rss,
                    footprint,
                    ..usage
                },
                absent(),
            );
        }
        // Short-lived processes whose command line we never saw may be members too.
        let undecided = seconds(
            self.sum(&self.select(|label| label.undecided & bit != 0))
                .cpu,
        );
        if sum.turnover && undecided > NEGLIGIBLE * seconds(sum.cpu) {
            usage.cpu = Reading::lower_bound_if(
                seconds(sum.cpu),
                Some("some processes ended before their command line was seen"),
            );
        }

        let pooled: i64 = family
            .iter()
            .map(|label| self.pools[*label].cpu.max(0))
            .sum();
        let child_cpu =
            seconds(self.sum(&self.select(|label| label.under & bit != 0)).cpu + pooled as u64);
        let elsewhere = self.doubt - seconds(pooled as u64) > NEGLIGIBLE * child_cpu;
        let gap = match () {
            () if self.sum(&family).children_lost && (elsewhere || !self.exact) => {
                Some(NOT_WAITED_FOR)
            }
            () if sum.end_unseen && elsewhere => Some(UNSEEN_END),
            () if sum.reaped && child_cpu == 0.0 => {
                Some("the children used less than the kernel's clock tick")
            }
            () => None,
        };
        (usage, Reading::lower_bound_if(child_cpu, gap))
    }

    fn rows(&self) -> Vec<UsageRow> {
        let mut rows: IndexMap<(&str, u64), Vec<LabelId>> = IndexMap::new();
        for (id, label) in self
            .books
            .labels
            .all
            .iter()
            .enumerate()
            .filter(|(id, _)| self.tallies[*id].present)
        {
            rows.entry((&label.name, label.member))
                .or_default()
                .push(id);
        }
        let row = |((name, member), labels): ((&str, u64), Vec<LabelId>)| UsageRow {
            name: name.into(),
            groups: (0..super::MAX_GROUPS)
                .filter(|group| member >> group & 1 == 1)
                .collect(),
            usage: self.usage(&labels, &labels, None),
        };
        rows.into_iter().map(row).collect()
    }
}
