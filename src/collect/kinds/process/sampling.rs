//! Sampling the app's process tree during a run, and turning its usage in a window into readings.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use super::metrics::ProcessMetric;
use super::startup::{self, StartupMeter};
use crate::collect::kind::{RawSample, RunningCollector};
use crate::collect::timestamped::Timed;
use crate::collect::window::WindowReadings;
use crate::platform::{Capabilities, METRIC_SOURCES, Moment, Snapshot, TreeRoot};
use crate::process::accounting::{ProcessMatcher, TreeAccounting, Usage, WindowUsage};
use crate::process::{ClientCommand, Target, TargetScanner, UnseenApp};
use crate::results::{ProcessRow, Reading, Readings, ThreadRow};

/// The metrics that exist only where the platform counts them for the tree as a whole.
const PLATFORM_SPECIFIC_METRICS: [ProcessMetric; 3] = [
    ProcessMetric::IdleWakeups,
    ProcessMetric::CpuProxy,
    ProcessMetric::BilledProxy,
];

/// Why one of the [`PLATFORM_SPECIFIC_METRICS`] is absent.
#[derive(Debug, thiserror::Error)]
#[error("{system} has no such counter")]
struct NoSuchCounter {
    system: &'static str,
}

/// A source that this host offers, and that the metrics name, did not work for this window.
#[derive(Debug, thiserror::Error)]
enum SourceNote {
    #[error("no cgroup could be created for this run, so CPU time comes from per-process counters")]
    NoCgroup,
    #[error("part of the app left its cgroup, so CPU time comes from per-process counters")]
    LeftCgroup,
    #[error(
        "some of the kernel's exit records did not arrive, so figures that need them are lower bounds"
    )]
    ExitRecordsMissing,
    #[error("/proc is mounted with hidepid, and hid {0} of the app's processes from this user")]
    HiddenProcesses(usize),
}

/// Feeds snapshots of the app's processes to a [`TreeAccounting`].
pub struct RunningProcessCollector {
    target: Arc<dyn Target>,
    scanner: Box<dyn TargetScanner>,
    accounting: TreeAccounting,
    /// The accounting refers to groups by their index in this list.
    group_names: Vec<String>,
    host_has_cgroups: bool,
    host_has_exit_records: bool,
    /// Whether the accounting has been told which process was launched.
    launch_is_recorded: bool,
    /// Whether the window lasts from the app's launch to its exit.
    covers_whole_life: bool,
    /// The nanoseconds of CPU that had been used in the window at the previous sample.
    previous_cpu: Option<Timed<u64>>,
    /// It is `None` once the app is ready, or if its start-up is not measured.
    startup: Option<StartupMeter>,
    /// A container engine's client that was seen in the tree since the window opened. A script can
    /// hide it from the launch command.
    client_in_tree: Option<ClientCommand>,
    has_seen_process: bool,
}

impl RunningCollector for RunningProcessCollector {
    fn polls(&self) -> bool {
        true
    }

    fn sample(&mut self) -> RawSample {
        let at_window_edge = false;
        let snapshot = self.scanner.snapshot(at_window_edge)?;
        self.record_snapshot(&snapshot)
    }

    fn app_is_ready(&mut self, at: Moment, readings: &mut WindowReadings) -> RawSample {
        self.startup.as_ref()?;
        let sample = self.sample_at_window_edge();
        let startup = self.startup.take()?;
        let time = at - self.target.launched_at()?;
        match self.unseen_app() {
            Some(reason) => startup::add_time_only(time, &reason, readings),
            None => startup.add_readings(time, self.accounting.usage().tree, readings),
        }
        sample
    }

    /// After this sample, the opening one only has to read what has changed since.
    fn prepare_window(&mut self) -> RawSample {
        self.sample_at_window_edge()
    }

    fn open_window(&mut self, at_launch: bool) -> RawSample {
        self.covers_whole_life = at_launch;
        // The accounting counts from the launch unless it is told to start a new window.
        if at_launch {
            return None;
        }
        self.scanner.reset_peaks();
        self.client_in_tree = None;
        let sample = self.sample_at_window_edge();
        self.accounting.open_window();
        let (opened, _) = self.accounting.window_bounds();
        self.restart_cpu_rate(opened);
        sample
    }

    fn close_window(&mut self, readings: &mut WindowReadings) -> RawSample {
        let sample = self.sample_at_window_edge();
        let seconds = self.window_seconds();
        let usage = self.accounting.usage();
        if let Some(reason) = self.unseen_app() {
            self.add_absent_readings(&usage, &reason, readings);
            return None;
        }

        for note in self.source_notes(&usage) {
            readings.notes.push(note.to_string());
        }
        add_tree_readings(&usage, seconds, readings);
        self.add_group_readings(&usage, seconds, readings);
        self.add_process_rows(usage, seconds, readings);
        sample
    }
}

impl RunningProcessCollector {
    pub fn new(
        target: Arc<dyn Target>,
        groups: &IndexMap<String, ProcessMatcher>,
        measures_startup: bool,
        capabilities: &Capabilities,
    ) -> Self {
        let scanner = target.scanner(capabilities);
        let accounting = TreeAccounting::new(scanner.root(), groups.values().cloned().collect());
        Self {
            target,
            scanner,
            accounting,
            group_names: groups.keys().cloned().collect(),
            host_has_cgroups: capabilities.cgroup.is_ok(),
            host_has_exit_records: capabilities.exit_records.is_ok(),
            launch_is_recorded: false,
            covers_whole_life: false,
            previous_cpu: None,
            startup: measures_startup.then(StartupMeter::default),
            client_in_tree: None,
            has_seen_process: false,
        }
    }

    fn unseen_app(&self) -> Option<UnseenApp> {
        let is_container = matches!(self.scanner.root(), TreeRoot::Container);
        match self.target.unseen_app() {
            Some(reason) => Some(reason),
            None if is_container => (!self.has_seen_process).then_some(UnseenApp::ExitedTooSoon),
            None if self.target.is_launched() => self.client_in_tree.clone().map(UnseenApp::from),
            None => None,
        }
    }

    /// Only the time from the launch to the exit is known, in a run to exit.
    fn add_absent_readings(
        &self,
        usage: &WindowUsage,
        reason: &UnseenApp,
        readings: &mut WindowReadings,
    ) {
        let mut unusable = WindowReadings::default();
        add_tree_readings(usage, 1.0, &mut unusable);
        self.add_group_readings(usage, 1.0, &mut unusable);
        for (name, _) in unusable.readings {
            readings.add_reading(name, Reading::absent(reason));
        }
        if self.covers_whole_life
            && let Some(launched_at) = self.target.launched_at()
            && let Some((_, exited_at)) = self.target.status().exit
        {
            let seconds = (exited_at - launched_at).as_secs_f64();
            readings.update(ProcessMetric::WallTime.name(), |_| Reading::Exact(seconds));
        }
        readings
            .notes
            .push(format!("the app's processes were not measured: {reason}"));
    }

    fn source_notes(&self, usage: &WindowUsage) -> Vec<SourceNote> {
        let mut notes = Vec::new();
        if let Some(launched) = self.target.launched_process()
            && self.host_has_cgroups
            && !launched.in_cgroup
        {
            notes.push(SourceNote::NoCgroup);
        }
        if usage.left_cgroup {
            notes.push(SourceNote::LeftCgroup);
        }
        if self.host_has_exit_records && !usage.all_exits_recorded {
            notes.push(SourceNote::ExitRecordsMissing);
        }
        if usage.hidden_processes > 0 {
            notes.push(SourceNote::HiddenProcesses(usage.hidden_processes));
        }
        notes
    }

    /// Takes a sample in which every counter is read, whatever that costs.
    fn sample_at_window_edge(&mut self) -> RawSample {
        let at_window_edge = true;
        let snapshot = self.scanner.snapshot(at_window_edge)?;
        self.record_snapshot(&snapshot)
    }

    /// Accounts for `snapshot`, and returns the tree's current state for the timeline.
    fn record_snapshot(&mut self, snapshot: &Snapshot) -> RawSample {
        if !self.launch_is_recorded
            && let Some(launched) = self.target.launched_process()
        {
            self.accounting.launched(launched.process.pid, launched.at);
            self.launch_is_recorded = true;
            self.restart_cpu_rate(launched.at);
        }
        self.has_seen_process |= !snapshot.processes.is_empty();
        if self.client_in_tree.is_none() {
            let mut processes = snapshot.processes.iter();
            self.client_in_tree =
                processes.find_map(|process| ClientCommand::of_process(&process.identity));
        }
        let level = self.accounting.record(snapshot);
        if let Some(startup) = &mut self.startup {
            startup.record(snapshot);
        }
        if self.unseen_app().is_some() {
            return None;
        }
        let (private, footprint) = if snapshot.has_footprint {
            (level.private.complete(), level.footprint.complete())
        } else {
            (None, None)
        };
        Some(json!({
            "cpu": self.cpu_percent_since_previous_sample(snapshot.at),
            "rss": level.rss.complete(),
            "private": private,
            "footprint": footprint,
            "processes": level.processes,
        }))
    }

    /// Notes that the accounting's CPU total started from zero at `at`.
    fn restart_cpu_rate(&mut self, at: Moment) {
        self.previous_cpu = Some(Timed { at, value: 0 });
    }

    /// The CPU usage from the previous sample until `now`, in percent of one core and rounded to
    /// four decimals. This sample then becomes the previous one.
    fn cpu_percent_since_previous_sample(&mut self, now: Moment) -> Option<f64> {
        let cpu_nanos = self.accounting.cpu_so_far();
        let previous = self.previous_cpu.replace(Timed {
            at: now,
            value: cpu_nanos,
        })?;
        let used_nanos = cpu_nanos.saturating_sub(previous.value);
        let cores = used_nanos as f64 / (now - previous.at).as_nanos() as f64;
        Some((cores * 1e6).round() / 1e4)
    }

    /// The length of the window. One that covers the app's whole life ends at the app's exit, and
    /// not at the last snapshot, which is taken a little later.
    fn window_seconds(&self) -> f64 {
        let (opened, mut closed) = self.accounting.window_bounds();
        if self.covers_whole_life
            && self.target.launched_process().is_some()
            && let Some((_, exited_at)) = self.target.status().exit
        {
            closed = exited_at;
        }
        (closed - opened).as_secs_f64()
    }

    fn add_group_readings(&self, usage: &WindowUsage, seconds: f64, readings: &mut WindowReadings) {
        for (group, (members, child_cpu)) in self.group_names.iter().zip(&usage.groups) {
            for (metric, reading) in usage_readings(members.clone(), seconds) {
                readings.add_reading(metric.name_in(group), reading);
            }
            let child_cpu = cpu_percent(child_cpu.clone(), seconds);
            readings.add_reading(ProcessMetric::ChildCpu.name_in(group), child_cpu);
        }
    }

    /// Adds a row for each process name and role, and a last one without a name for the CPU that could not
    /// be attributed to any process.
    fn add_process_rows(&self, usage: WindowUsage, seconds: f64, readings: &mut WindowReadings) {
        for row in usage.rows {
            let group_name = |index: &usize| self.group_names.get(*index).cloned();
            let cpu_time = (ProcessMetric::CpuTime, row.usage.cpu.clone());
            let mut threads = row.threads;
            if threads.keys().all(|name| name == ThreadRow::MAIN) {
                threads.clear();
            }
            let row_readings = usage_readings(row.usage, seconds)
                .into_iter()
                .chain([cpu_time])
                .map(|(metric, reading)| (metric.name(), reading))
                .filter(|(name, _)| ProcessRow::METRICS.contains(name));
            readings.processes.push(ProcessRow {
                name: Some(row.name),
                role: row.role,
                threads,
                groups: row.groups.iter().filter_map(group_name).collect(),
                readings: Readings::from_iter(row_readings),
            });
        }
        let unattributed = Reading::Exact(usage.unattributed);
        readings.processes.push(ProcessRow {
            name: None,
            role: None,
            groups: Vec::new(),
            threads: IndexMap::new(),
            readings: Readings::from_iter([
                (
                    ProcessMetric::Cpu.name(),
                    cpu_percent(unattributed.clone(), seconds),
                ),
                (ProcessMetric::CpuTime.name(), unattributed),
            ]),
        });
    }
}

fn add_tree_readings(usage: &WindowUsage, seconds: f64, readings: &mut WindowReadings) {
    let mut by_name = IndexMap::new();
    by_name.insert(ProcessMetric::CpuTime.name(), usage.tree.cpu.clone());
    by_name.insert(ProcessMetric::WallTime.name(), Reading::Exact(seconds));
    for (metric, reading) in usage_readings(usage.tree.clone(), seconds) {
        by_name.insert(metric.name(), reading);
    }
    for metric in PLATFORM_SPECIFIC_METRICS {
        let system = METRIC_SOURCES.system;
        by_name.insert(metric.name(), Reading::absent(NoSuchCounter { system }));
    }
    // What the platform counts for the tree as a whole replaces the reading of the same name.
    for (name, count) in &usage.totals {
        by_name.insert(*name, per_second(count.clone(), seconds));
    }
    for (name, reading) in by_name {
        readings.add_reading(name, reading);
    }
}

/// The readings that the tree, a group and a process row all have, for a window of `seconds`.
fn usage_readings(usage: Usage, seconds: f64) -> [(ProcessMetric, Reading); 11] {
    let rate = |amount| per_second(amount, seconds);
    [
        (ProcessMetric::Cpu, cpu_percent(usage.cpu, seconds)),
        (ProcessMetric::Private, usage.private),
        (ProcessMetric::PrivateGrowth, usage.private_growth),
        (ProcessMetric::Footprint, usage.footprint),
        (ProcessMetric::IsolatedFootprint, usage.isolated_footprint),
        (ProcessMetric::Rss, usage.rss),
        (ProcessMetric::PeakRss, usage.peak_rss),
        (ProcessMetric::Wakeups, rate(usage.wakeups)),
        (ProcessMetric::Writes, rate(usage.writes)),
        (ProcessMetric::DiskWrites, rate(usage.disk_writes)),
        (ProcessMetric::Processes, usage.processes),
    ]
}

fn per_second(amount: Reading, seconds: f64) -> Reading {
    amount.map(|amount| amount / seconds)
}

/// Converts seconds of CPU to percent of one core, for a window of `seconds`.
fn cpu_percent(cpu_seconds: Reading, seconds: f64) -> Reading {
    per_second(cpu_seconds, seconds).map(|cores| cores * 100.0)
}
