//! Property tests of the accounting, against a model kernel that knows the truth.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;

use super::{ProcessMatcher, TreeAccounting, WindowUsage};
use crate::platform::{
    IoCounters, Moment, Pid, ProcessExit, ProcessId, ProcessIdentity, ProcessSample, ReapedProcess,
    Snapshot, TaskExit, ThreadSamples, TreeRoot,
};
use crate::results::Reading;

const KEEPER: Pid = 1;
const STRANGER: Pid = 2;
/// Few, so that they are used again all the time.
const PIDS: std::ops::Range<Pid> = 10..22;
const NAMES: [&str; 3] = ["app", "helper", "probe"];
const MILLISECOND: u64 = 1_000_000;

#[derive(Clone, Debug)]
enum Act {
    Work(usize, u64),
    Fork(usize),
    Exec(usize, usize),
    StartThread(usize),
    EndThread(usize),
    Exit(usize),
    Reap(usize),
    IgnoreChildren(usize),
    /// A process that is not ours comes and goes.
    Stranger,
    Sample,
}

fn acts(ignoring: bool) -> impl Strategy<Value = Vec<Act>> {
    let who = || 0..64_usize;
    let act = prop_oneof![
        20 => (who(), 1..50_u64).prop_map(|(who, amount)| Act::Work(who, amount)),
        10 => who().prop_map(Act::Fork),
        4 => (who(), 0..NAMES.len()).prop_map(|(who, name)| Act::Exec(who, name)),
        3 => who().prop_map(Act::StartThread),
        3 => who().prop_map(Act::EndThread),
        8 => who().prop_map(Act::Exit),
        8 => who().prop_map(Act::Reap),
        1 => who().prop_map(move |who| if ignoring { Act::IgnoreChildren(who) } else { Act::Stranger }),
        2 => Just(Act::Stranger),
        4 => Just(Act::Sample),
    ];
    proptest::collection::vec(act, 0..80)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Used {
    cpu: u64,
    wakeups: u64,
    writes: u64,
}

impl Used {
    fn add(&mut self, more: Self) {
        *self = Self {
            cpu: self.cpu + more.cpu,
            wakeups: self.wakeups + more.wakeups,
            writes: self.writes + more.writes,
        };
    }
}

#[derive(Default)]
struct Process {
    id: ProcessId,
    parent: Pid,
    name: &'static str,
    /// The live ones, the main thread first. A zombie has none.
    threads: Vec<(Pid, Used)>,
    own: Used,
    reaped: Used,
    reaps: u64,
    ignores_children: bool,
    thread_exited: bool,
}

#[derive(Default)]
struct Kernel {
    privileged: bool,
    processes: Vec<Process>,
    clock: u64,
    /// A pid is used again, but not twice between two samples.
    born_since_sample: Vec<Pid>,
    exits: Vec<TaskExit>,
    reaped: Vec<ReapedProcess>,
    lifetime_cpu: u64,
    /// In the window: by everything, and by the launched process itself.
    truth: (Used, Used),
}

impl Kernel {
    fn pick(&self, who: usize, zombie: bool) -> Option<usize> {
        let fitting: Vec<_> = (0..self.processes.len())
            .filter(|index| self.processes[*index].threads.is_empty() == zombie)
            .collect();
        fitting.get(who % fitting.len().max(1)).copied()
    }

    fn free_pid(&mut self) -> Option<Pid> {
        let free = |pid: &Pid| {
            !self.born_since_sample.contains(pid)
                && self.processes.iter().all(|process| process.id.pid != *pid)
        };
        PIDS.into_iter()
            .find(free)
            .inspect(|pid| self.born_since_sample.push(*pid))
    }

    fn fork(&mut self, parent: Pid, name: &'static str) -> Option<()> {
        let id = ProcessId {
            pid: self.free_pid()?,
            start: self.clock,
        };
        self.processes.push(Process {
            id,
            parent,
            name,
            threads: vec![(id.pid, Used::default())],
            ..Process::default()
        });
        Some(())
    }

    fn end_thread(&mut self, index: usize) -> Option<()> {
        let process = &mut self.processes[index];
        let (thread, used) = process.threads.pop()?;
        process.thread_exited = true;
        self.exits.push(TaskExit {
            pid: process.id.pid,
            thread,
            parent: process.parent,
            name: if thread == process.id.pid {
                process.name
            } else {
                "a thread"
            }
            .into(),
            last: process.threads.is_empty(),
            // The kernel's record lacks the last moments, and rounds sizes down.
            cpu: used.cpu.saturating_sub(2 * MILLISECOND),
            wakeups: used.wakeups,
            io: IoCounters {
                writes: used.writes & !1023,
                disk_writes: 0,
            },
            peak_rss: 0,
        });
        Some(())
    }

    fn reap(&mut self, index: usize) {
        let zombie = self.processes.remove(index);
        let mut all = zombie.own;
        all.add(zombie.reaped);
        match self
            .processes
            .iter_mut()
            .find(|process| process.id.pid == zombie.parent)
        {
            Some(parent) if parent.ignores_children => {}
            Some(parent) => (parent.reaped.add(all), parent.reaps += 1).0,
            None => {
                let process = ProcessSample {
                    threads: None,
                    ..sighting(&zombie, false)
                };
                self.reaped.push(ReapedProcess {
                    process,
                    wakeups: all.wakeups,
                    raw: Vec::new(),
                    exit: ProcessExit::Code(0),
                    at: Moment::default(),
                });
            }
        }
    }

    fn act(&mut self, act: &Act) -> Option<()> {
        self.clock += 1;
        match *act {
            Act::Work(who, amount) => {
                let used = Used {
                    cpu: amount * MILLISECOND,
                    wakeups: amount % 7,
                    writes: amount * 100,
                };
                let index = self.pick(who, false)?;
                let process = &mut self.processes[index];
                let thread = who % process.threads.len();
                [
                    &mut process.threads[thread].1,
                    &mut process.own,
                    &mut self.truth.0,
                ]
                .into_iter()
                .for_each(|sum| sum.add(used));
                self.truth.1.add(if process.id.start == 0 {
                    used
                } else {
                    Used::default()
                });
                self.lifetime_cpu += used.cpu;
            }
            Act::Fork(who) => {
                let parent = &self.processes[self.pick(who, false)?];
                self.fork(
                    parent.id.pid,
                    if parent.name == "main" {
                        NAMES[0]
                    } else {
                        parent.name
                    },
                )?;
            }
            Act::Exec(who, name) => {
                let index = self
                    .pick(who, false)
                    .filter(|index| self.processes[*index].id.start > 0)?;
                self.processes[index].name = NAMES[name];
            }
            Act::StartThread(who) => {
                let (index, id) = (self.pick(who, false)?, 1000 + self.clock as Pid);
                self.processes[index].threads.push((id, Used::default()));
            }
            Act::EndThread(who) => self.end_thread(
                self.pick(who, false)
                    .filter(|index| self.processes[*index].threads.len() > 1)?,
            )?,
            Act::Exit(who) => self.exit(
                self.pick(who, false)
                    .filter(|index| self.processes[*index].id.start > 0)?,
            ),
            Act::Reap(who) => self.reap(self.pick(who, true)?),
            Act::IgnoreChildren(who) => {
                // As programs do: at the start, before there is any child or anything to see.
                let parent = self.processes[self.pick(who, false)?].id.pid;
                self.fork(parent, NAMES[1])?;
                self.processes.last_mut()?.ignores_children = true;
                self.born_since_sample.push(0);
            }
            Act::Stranger => {
                let pid = self.free_pid()?;
                let stranger = TaskExit {
                    pid,
                    thread: pid,
                    parent: STRANGER,
                    last: true,
                    cpu: 77 * MILLISECOND,
                    wakeups: 7,
                    ..TaskExit::default()
                };
                self.exits.push(TaskExit {
                    name: "stranger".into(),
                    ..stranger
                });
            }
            Act::Sample => {}
        }
        Some(())
    }

    fn exit(&mut self, index: usize) {
        while self.end_thread(index).is_some() {}
        let pid = self.processes[index].id.pid;
        self.processes
            .iter_mut()
            .filter(|child| child.parent == pid)
            .for_each(|orphan| orphan.parent = KEEPER);
    }

    /// Whether a process that ignores its children was born since the last sample, and so has not been seen.
    fn hides_something(&self) -> bool {
        self.born_since_sample.contains(&0)
    }

    fn snapshot(&mut self, edge: bool) -> Snapshot {
        self.born_since_sample.clear();
        let exits = Some(std::mem::take(&mut self.exits)).filter(|_| self.privileged);
        let mut processes: Vec<_> = self
            .processes
            .iter()
            .map(|process| sighting(process, !self.privileged))
            .collect();
        for (seen, process) in processes.iter_mut().zip(&mut self.processes) {
            if edge {
                process.thread_exited = false
            } else {
                seen.threads = None
            }
        }
        Snapshot {
            at: Moment::default() + Duration::from_secs(self.clock),
            exits,
            reaped: std::mem::take(&mut self.reaped),
            processes,
            total_cpu: self.privileged.then_some(self.lifetime_cpu),
            forked: true,
            ..Snapshot::default()
        }
    }

    fn play(&mut self, acts: &[Act], ledger: &mut TreeAccounting) {
        for act in acts {
            self.act(act);
            // What can be known of a process that ignores its children starts with seeing it.
            if matches!(act, Act::Sample) || self.hides_something() {
                ledger.record(&self.snapshot(false));
            }
        }
    }
}

fn sighting(process: &Process, notices_exits: bool) -> ProcessSample {
    let wakeups = process
        .threads
        .iter()
        .map(|(id, used)| (*id, used.wakeups))
        .collect();
    ProcessSample {
        id: process.id,
        parent: process.parent,
        identity: Arc::new(ProcessIdentity {
            name: process.name.into(),
            cmdline: (!process.threads.is_empty()).then(String::new),
        }),
        ended: process.threads.is_empty(),
        cpu: process.own.cpu,
        reaped_cpu: process.reaped.cpu,
        reap_marker: process.reaps,
        ignores_sigchld: process.ignores_children,
        io: Some(IoCounters {
            writes: process.own.writes + process.reaped.writes,
            disk_writes: 0,
        }),
        rss: Some(1000),
        threads: Some(ThreadSamples {
            wakeups,
            some_exited: notices_exits && process.thread_exited,
        }),
        ..ProcessSample::default()
    }
}

/// Returns what was measured, and the truth. Without a `warmup` the window is the tree's whole life.
fn measure(
    privileged: bool,
    warmup: Option<&[Act]>,
    window: &[Act],
) -> (WindowUsage, (Used, Used)) {
    let group = |name: &str| ProcessMatcher {
        name: name.parse().ok(),
        cmdline: None,
    };
    let mut ledger = TreeAccounting::new(
        TreeRoot::Keeper(KEEPER),
        vec![group("main"), group("probe")],
    );
    let mut kernel = Kernel {
        privileged,
        ..Kernel::default()
    };
    kernel.fork(KEEPER, "main");
    ledger.launched(PIDS.start, Moment::default());
    if let Some(warmup) = warmup {
        kernel.play(warmup, &mut ledger);
        ledger.record(&kernel.snapshot(true));
        ledger.open_window();
        kernel.truth = Default::default();
    }
    kernel.play(window, &mut ledger);
    while let Some(last) = kernel
        .processes
        .len()
        .checked_sub(1)
        .filter(|_| warmup.is_none())
    {
        kernel.exit(last);
        kernel.reap(last);
    }
    ledger.record(&kernel.snapshot(true));
    (ledger.usage(), kernel.truth)
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// An exact reading is the truth, and a lower bound is not above it.
#[track_caller]
fn assert_honest(reading: &Reading, truth: f64) {
    match reading {
        Reading::Exact(value) => assert!((value - truth).abs() < 1e-9, "{value} is not {truth}"),
        Reading::AtLeast(value, _) => assert!(*value <= truth + 1e-9, "{value} is above {truth}"),
        Reading::Absent(_) => {}
    }
}

#[track_caller]
fn assert_exact(reading: &Reading, truth: f64) {
    assert!(
        matches!(reading, Reading::Exact(_)),
        "{reading:?} should be {truth}"
    );
    assert_honest(reading, truth);
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn nothing_is_lost_or_counted_twice_and_no_warm_up_leaks_in(privileged: bool, warmup in acts(false), window in acts(false)) {
        let (usage, (all, main)) = measure(privileged, Some(&warmup), &window);
        assert_exact(&usage.tree.cpu, seconds(all.cpu));
        assert_exact(&usage.tree.writes, all.writes as f64);
        if privileged { assert_exact(&usage.tree.wakeups, all.wakeups as f64) } else { assert_honest(&usage.tree.wakeups, all.wakeups as f64) }

        let (members, descendants) = &usage.groups[0];
        assert_exact(&members.cpu, seconds(main.cpu));
        assert_honest(descendants, seconds(all.cpu - main.cpu));
        prop_assert!((descendants.value().unwrap() - seconds(all.cpu - main.cpu)).abs() < 1e-9);
        let rows: f64 = usage.rows.iter().filter_map(|row| row.usage.cpu.value()).sum();
        prop_assert!((rows + usage.unattributed - seconds(all.cpu)).abs() < 1e-9);
        prop_assert!(usage.rows.iter().all(|row| row.name != "stranger" && row.name != "a thread"));
    }

    #[test]
    fn a_whole_life_is_exact_without_privilege_too(privileged: bool, life in acts(false)) {
        let (usage, (all, _)) = measure(privileged, None, &life);
        assert_exact(&usage.tree.cpu, seconds(all.cpu));
        assert_exact(&usage.tree.writes, all.writes as f64);
        assert_exact(&usage.tree.wakeups, all.wakeups as f64);
    }

    #[test]
    fn children_that_nobody_waits_for_are_counted_or_marked(privileged: bool, warmup in acts(true), window in acts(true)) {
        let (usage, (all, main)) = measure(privileged, Some(&warmup), &window);
        if privileged { assert_exact(&usage.tree.cpu, seconds(all.cpu)) } else { assert_honest(&usage.tree.cpu, seconds(all.cpu)) }
        assert_honest(&usage.tree.writes, all.writes as f64);
        assert_honest(&usage.tree.wakeups, all.wakeups as f64);
        // A group's figure is marked only when more than 1% of it may be missing.
        let (descendants, truth) = (&usage.groups[0].1, seconds(all.cpu - main.cpu));
        let value = descendants.value().unwrap();
        prop_assert!(value <= truth + 1e-9 && (descendants.reason().is_some() || value * 1.01 + 1e-9 >= truth));
    }
}

#[test]
fn a_child_that_no_sample_saw_is_named_only_by_exit_records() {
    let probe = [
        Act::Fork(0),
        Act::Exec(1, 2),
        Act::Work(1, 5),
        Act::Exit(1),
        Act::Reap(0),
    ];
    let (with_records, _) = measure(true, Some(&[]), &probe);
    assert_exact(&with_records.groups[1].0.cpu, 0.005);
    let (without, _) = measure(false, Some(&[]), &probe);
    assert!(matches!(without.groups[1].0.cpu, Reading::Absent(_)));
    assert_exact(&without.groups[0].1, 0.005);
    assert_eq!(without.unattributed, 0.005);
}
