//! A simulated Linux kernel: it runs one process tree under a keeper, and produces snapshots of it.

use std::ops::Range;
use std::time::Duration;

use super::action::{KernelAction, Selector};
use super::process::{NANOSECONDS_PER_MILLISECOND, SimulatedProcess, TrueUsage};
use crate::platform::{
    HiddenProcesses, Moment, Pid, ProcessExit, ProcessId, ReapedProcess, Snapshot, TaskExit,
};

pub const KEEPER_PID: Pid = 1;
/// The parent of the processes that are outside the tree.
const UNRELATED_PARENT_PID: Pid = 2;
/// There are few pids, so that they are reused all the time.
const PIDS: Range<Pid> = 10..22;
pub const MAIN_PID: Pid = PIDS.start;
/// The ids of threads other than main threads are above this, so that none equals a pid.
const FIRST_THREAD_ID: Pid = 1000;

/// No other process has this name, so that a group can match the main process alone.
pub const MAIN_NAME: &str = "main";
pub const UNRELATED_PROCESS_NAME: &str = "stranger";

/// Which sources of data the sampler may read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Privilege {
    /// It reads only `/proc`.
    #[default]
    Unprivileged,
    /// It also has exit records and a cgroup.
    Privileged,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SnapshotKind {
    /// A snapshot at the start or the end of a window, which also reads each thread.
    WindowEdge,
    Periodic,
}

/// What was really used in the current window.
#[derive(Clone, Copy, Default)]
pub struct TrueWindowUsage {
    pub tree: TrueUsage,
    /// The usage of the main process alone, without its descendants.
    pub main: TrueUsage,
    /// A process was outside the cgroup at the start or the end of the window.
    pub left_cgroup_at_an_edge: bool,
    /// The CPU time that was used outside the cgroup, in nanoseconds.
    pub cpu_outside_cgroup: u64,
}

impl TrueWindowUsage {
    pub fn descendant_cpu_seconds(&self) -> f64 {
        (self.tree.cpu - self.main.cpu) as f64 / 1e9
    }
}

#[derive(Default)]
pub struct SimulatedKernel {
    pub truth: TrueWindowUsage,
    privilege: Privilege,
    /// The running processes and the zombies of the tree, in order of creation.
    processes: Vec<SimulatedProcess>,
    /// It advances by one second with each action.
    clock: u64,
    /// The CPU time of the tree since the launch, in nanoseconds.
    cgroup_cpu: u64,
    /// Pids are reused, but none is given out twice between two snapshots.
    pids_allocated_since_snapshot: Vec<Pid>,
    exit_records_since_snapshot: Vec<TaskExit>,
    reaped_by_keeper_since_snapshot: Vec<ReapedProcess>,
    has_unsampled_sigchld_ignorer: bool,
    hidden_process_was_reaped: bool,
    exit_records_have_stopped: bool,
}

impl SimulatedKernel {
    /// Returns a kernel in which the keeper has just launched the main process.
    pub fn launch(privilege: Privilege) -> Self {
        let mut kernel = Self {
            privilege,
            ..Self::default()
        };
        kernel.spawn(KEEPER_PID, MAIN_NAME);
        kernel
    }

    pub fn perform(&mut self, action: KernelAction) {
        self.clock += 1;
        match action {
            KernelAction::Work(selector, milliseconds) => self.work(selector, milliseconds),
            KernelAction::Fork(selector) => self.fork(selector),
            KernelAction::ForkIgnoringSigchld(selector) => self.fork_ignoring_sigchld(selector),
            KernelAction::Exec(selector, name) => self.exec(selector, name),
            KernelAction::StartThread(selector) => self.start_thread(selector),
            KernelAction::ExitThread(selector) => self.exit_thread(selector),
            KernelAction::Exit(selector) => self.exit(selector),
            KernelAction::Reap(selector) => self.reap(selector),
            KernelAction::RunUnrelatedProcess => self.run_unrelated_process(),
            KernelAction::ExitMainThread(selector) => self.exit_main_thread(selector),
            KernelAction::ExitAsNamespaceInit(selector) => self.exit_as_namespace_init(selector),
            KernelAction::LeaveCgroup(selector) => self.leave_cgroup(selector),
            KernelAction::Hide(selector) => self.hide(selector),
            KernelAction::StopExitRecords => self.exit_records_have_stopped = true,
            // The harness takes the snapshot.
            KernelAction::TakeSnapshot => {}
        }
    }

    /// Whether a process that ignores `SIGCHLD` has started since the last snapshot.
    pub fn has_unsampled_sigchld_ignorer(&self) -> bool {
        self.has_unsampled_sigchld_ignorer
    }

    pub fn has_process_outside_cgroup(&self) -> bool {
        self.processes.iter().any(|process| process.outside_cgroup)
    }

    /// Ends and reaps every process, the newest first, so that each is reaped by its parent.
    pub fn end_all_processes(&mut self) {
        for index in (0..self.processes.len()).rev() {
            self.exit_at(index);
            self.reap_at(index);
        }
    }

    /// Returns what the scanner would report now.
    pub fn take_snapshot(&mut self, kind: SnapshotKind) -> Snapshot {
        self.pids_allocated_since_snapshot.clear();
        self.has_unsampled_sigchld_ignorer = false;
        let is_privileged = self.privilege == Privilege::Privileged;

        let mut samples = Vec::new();
        for process in self.processes.iter_mut().filter(|process| !process.hidden) {
            let mut sample = process.sample();
            if kind == SnapshotKind::WindowEdge {
                let mut threads = process.read_threads();
                // The scanner looks for exited threads only where there are no exit records.
                threads.some_exited &= !is_privileged;
                sample.threads = Some(threads);
            }
            samples.push(sample);
        }
        let mut exit_records = std::mem::take(&mut self.exit_records_since_snapshot);
        if self.exit_records_have_stopped {
            exit_records.clear();
        }
        let hidden = HiddenProcesses {
            count: self.processes.len() - samples.len(),
            some_left: std::mem::take(&mut self.hidden_process_was_reaped),
        };
        Snapshot {
            at: Moment::default() + Duration::from_secs(self.clock),
            exits: is_privileged.then_some(exit_records),
            reaped: std::mem::take(&mut self.reaped_by_keeper_since_snapshot),
            processes: samples,
            total_cpu: is_privileged.then_some(self.cgroup_cpu),
            outside_cgroup: kind == SnapshotKind::WindowEdge && self.has_process_outside_cgroup(),
            hidden,
            forked: true,
            ..Snapshot::default()
        }
    }

    fn work(&mut self, selector: Selector, milliseconds: u64) {
        let Some(index) = self.select_running(selector) else {
            return;
        };
        let usage = TrueUsage::of_work(milliseconds);
        let process = &mut self.processes[index];
        process.work(selector, usage);
        if process.outside_cgroup {
            self.truth.cpu_outside_cgroup += usage.cpu;
        } else {
            self.cgroup_cpu += usage.cpu;
        }
        self.truth.tree.add(usage);
        if process.is_main() {
            self.truth.main.add(usage);
        }
    }

    fn fork(&mut self, selector: Selector) {
        let Some(index) = self.select_running(selector) else {
            return;
        };
        let parent = &self.processes[index];
        let name = if parent.is_main() { "app" } else { parent.name };
        let outside_cgroup = parent.outside_cgroup;
        let hidden = parent.hidden;
        if let Some(child) = self.spawn(parent.id.pid, name) {
            child.outside_cgroup = outside_cgroup;
            child.hidden = hidden;
        }
    }

    fn fork_ignoring_sigchld(&mut self, selector: Selector) {
        let Some(index) = self.select_running(selector) else {
            return;
        };
        if let Some(child) = self.spawn(self.processes[index].id.pid, "helper") {
            child.ignores_sigchld = true;
            self.has_unsampled_sigchld_ignorer = true;
        }
    }

    fn exec(&mut self, selector: Selector, name: &'static str) {
        if let Some(index) = self.select_running(selector)
            && !self.processes[index].is_main()
        {
            self.processes[index].name = name;
        }
    }

    fn start_thread(&mut self, selector: Selector) {
        if let Some(index) = self.select_running(selector) {
            self.processes[index].start_thread(FIRST_THREAD_ID + self.clock as Pid);
        }
    }

    fn exit_thread(&mut self, selector: Selector) {
        if let Some(index) = self.select_running(selector)
            && self.processes[index].thread_count() > 1
            && let Some(record) = self.processes[index].exit_newest_thread()
        {
            self.exit_records_since_snapshot.push(record);
        }
    }

    fn exit_main_thread(&mut self, selector: Selector) {
        if let Some(index) = self.select_running(selector)
            && let Some(record) = self.processes[index].exit_main_thread()
        {
            self.exit_records_since_snapshot.push(record);
        }
    }

    fn exit_as_namespace_init(&mut self, selector: Selector) {
        if let Some(index) = self.select_running(selector)
            && !self.processes[index].is_main()
        {
            self.processes[index].ignores_sigchld = true;
            self.exit_at(index);
        }
    }

    fn leave_cgroup(&mut self, selector: Selector) {
        if let Some(index) = self.select_running(selector) {
            self.processes[index].outside_cgroup = true;
        }
    }

    fn hide(&mut self, selector: Selector) {
        if let Some(index) = self.select_running(selector)
            && !self.processes[index].is_main()
        {
            self.processes[index].hidden = true;
        }
    }

    fn exit(&mut self, selector: Selector) {
        if let Some(index) = self.select_running(selector)
            && !self.processes[index].is_main()
        {
            self.exit_at(index);
        }
    }

    /// Ends all threads of a process. The keeper is a subreaper, so it adopts the children.
    fn exit_at(&mut self, index: usize) {
        while let Some(record) = self.processes[index].exit_newest_thread() {
            self.exit_records_since_snapshot.push(record);
        }
        let pid = self.processes[index].id.pid;
        for process in &mut self.processes {
            if process.parent == pid {
                process.parent = KEEPER_PID;
            }
        }
    }

    fn reap(&mut self, selector: Selector) {
        if let Some(index) = self.select(selector, SimulatedProcess::is_zombie) {
            self.reap_at(index);
        }
    }

    /// Removes a zombie, and gives its counters to its parent or to the keeper.
    fn reap_at(&mut self, index: usize) {
        let zombie = self.processes.remove(index);
        self.hidden_process_was_reaped |= zombie.hidden;
        let mut processes = self.processes.iter_mut();
        match processes.find(|process| process.id.pid == zombie.parent) {
            Some(parent) => parent.reap(&zombie),
            None => self.reaped_by_keeper_since_snapshot.push(ReapedProcess {
                unknown_peak_limit: 0,
                process: zombie.sample(),
                wakeups: zombie.usage_including_reaped().wakeups,
                raw: Vec::new(),
                exit: ProcessExit::Code(0),
                at: Moment::default(),
            }),
        }
    }

    fn run_unrelated_process(&mut self) {
        let Some(pid) = self.allocate_pid() else {
            return;
        };
        self.exit_records_since_snapshot.push(TaskExit {
            pid,
            thread: pid,
            parent: UNRELATED_PARENT_PID,
            name: UNRELATED_PROCESS_NAME.into(),
            last: true,
            cpu: 77 * NANOSECONDS_PER_MILLISECOND,
            wakeups: 7,
            ..TaskExit::default()
        });
    }

    /// Creates a process, unless no pid is free.
    fn spawn(&mut self, parent: Pid, name: &'static str) -> Option<&mut SimulatedProcess> {
        let id = ProcessId {
            pid: self.allocate_pid()?,
            start: self.clock,
        };
        self.processes.push(SimulatedProcess::new(id, parent, name));
        self.processes.last_mut()
    }

    /// Returns the lowest free pid.
    fn allocate_pid(&mut self) -> Option<Pid> {
        let pid = PIDS.into_iter().find(|pid| self.is_pid_free(*pid))?;
        self.pids_allocated_since_snapshot.push(pid);
        Some(pid)
    }

    fn is_pid_free(&self, pid: Pid) -> bool {
        !self.pids_allocated_since_snapshot.contains(&pid)
            && self.processes.iter().all(|process| process.id.pid != pid)
    }

    fn select_running(&self, selector: Selector) -> Option<usize> {
        self.select(selector, |process| !process.is_zombie())
    }

    /// Returns the index of the process that `selector` chooses among those that are eligible.
    fn select(
        &self,
        selector: Selector,
        is_eligible: impl Fn(&SimulatedProcess) -> bool,
    ) -> Option<usize> {
        let eligible: Vec<usize> = (0..self.processes.len())
            .filter(|index| is_eligible(&self.processes[*index]))
            .collect();
        let position = selector.checked_rem(eligible.len())?;
        Some(eligible[position])
    }
}
