//! The `process` collector: the whole tree's CPU, memory, wakeups and writes.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{CollectorKind, MetricContext, RawSample, RunningCollector, WindowReadings};
use crate::platform::{Capabilities, METRIC_SOURCES, Moment};
use crate::process::accounting::{MAX_GROUPS, ProcessMatcher, TreeAccounting, Usage};
use crate::process::{Target, TargetScanner};
use crate::results::{Metric, ProcessRow, Reading, Readings};
use crate::step::{Dependency, StepContext};
use crate::units::Unit;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Process {
    /// Parts of the tree with metrics of their own, such as `renderer.cpu`. They may overlap.
    #[serde(default)]
    groups: IndexMap<String, ProcessMatcher>,
}

impl CollectorKind for Process {
    fn metrics(&self, _: &str, circumstances: &MetricContext) -> Vec<Metric> {
        let has =
            |source: fn(&Capabilities) -> bool| circumstances.capabilities.is_some_and(source);
        let exits = if has(|host| host.exit_records.is_ok()) {
            ", and taskstats exit records"
        } else {
            ""
        };
        let clocks = format!("{}{exits}", METRIC_SOURCES.cpu);
        let total = if has(|host| host.cgroup.is_ok()) && !circumstances.attached {
            "the tree's cgroup"
        } else {
            &clocks
        };
        let wakeups = format!("{}{exits}", METRIC_SOURCES.wakeups);
        let (rate, bytes, to_exit) = (
            Unit::bytes().per_second(),
            Unit::bytes(),
            circumstances.to_exit,
        );
        // Each with whether the main table shows it for the tree, and for a group if a group has it.
        let all = [
            ("cpu", Unit::percent(), total, !to_exit, Some(true)),
            ("child_cpu", Unit::percent(), &clocks, false, Some(false)),
            ("cpu_time", Unit::seconds(), total, to_exit, None),
            (
                "wall_time",
                Unit::seconds(),
                "the monotonic clock",
                to_exit,
                None,
            ),
            (
                "footprint",
                bytes.clone(),
                METRIC_SOURCES.footprint,
                !to_exit,
                Some(!to_exit),
            ),
            (
                "rss",
                bytes.clone(),
                METRIC_SOURCES.rss,
                !to_exit,
                Some(false),
            ),
            ("rss.max", bytes, METRIC_SOURCES.peak_rss, true, Some(false)),
            (
                "wakeups",
                Unit::count().per_second(),
                &wakeups,
                !to_exit,
                Some(false),
            ),
            (
                "idle_wakeups",
                Unit::count().per_second(),
                METRIC_SOURCES.idle_wakeups,
                false,
                None,
            ),
            (
                "writes",
                rate.clone(),
                METRIC_SOURCES.writes,
                !to_exit,
                Some(false),
            ),
            (
                "disk_writes",
                rate,
                METRIC_SOURCES.disk_writes,
                false,
                Some(false),
            ),
            (
                "cpu_proxy",
                Unit::count().per_second(),
                METRIC_SOURCES.cpu_proxy,
                false,
                None,
            ),
            (
                "billed_proxy",
                Unit::count().per_second(),
                METRIC_SOURCES.billed_proxy,
                false,
                None,
            ),
            (
                "processes",
                Unit::count(),
                "the tree at each sample",
                !to_exit,
                Some(false),
            ),
        ];
        let tree = all.iter().filter(|(name, ..)| *name != "child_cpu");
        let mut metrics: Vec<_> = tree
            .map(|(name, unit, source, main, _)| Metric {
                detail: !main,
                ..Metric::new(*name, unit.clone(), *source)
            })
            .collect();
        for group in self.groups.keys() {
            for (name, unit, source, _, main) in &all {
                let source = if *name == "cpu" { &clocks } else { *source };
                let metric = Metric::new(format!("{group}.{name}"), unit.clone(), source);
                metrics.extend(main.map(|main| Metric {
                    detail: !main,
                    ..metric
                }));
            }
        }
        metrics
    }

    fn dependency(&self) -> Dependency<'_> {
        Dependency::App
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        let empty = self.groups.iter().find(|(_, group)| group.is_empty());
        let empty = empty.map(|(name, _)| format!("the group `{name}` needs `name` or `cmdline`"));
        let too_many = (self.groups.len() > MAX_GROUPS)
            .then(|| format!("there can be {MAX_GROUPS} groups at most"));
        empty.or(too_many).map(|why| ("groups", why))
    }

    fn groups(&self) -> Vec<&str> {
        self.groups.keys().map(String::as_str).collect()
    }

    fn start(
        &self,
        _: &str,
        stage: &Arc<StepContext>,
        capabilities: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let target = stage.target.clone().ok_or("there is no app to measure")?;
        let scanner = target.scanner(capabilities);
        Ok(Box::new(Accountant {
            target,
            ledger: TreeAccounting::new(scanner.root(), self.groups.values().cloned().collect()),
            scanner,
            groups: self.groups.keys().cloned().collect(),
            expects_cgroup: capabilities.cgroup.is_ok(),
            launched: false,
            to_exit: false,
            previous: None,
        }))
    }
}

struct Accountant {
    target: Arc<dyn Target>,
    scanner: Box<dyn TargetScanner>,
    ledger: TreeAccounting,
    groups: Vec<String>,
    expects_cgroup: bool,
    launched: bool,
    to_exit: bool,
    /// The time and the window's CPU at the sample before.
    previous: Option<(Moment, u64)>,
}

impl Accountant {
    fn look(&mut self, edge: bool) -> RawSample {
        let snapshot = self.scanner.snapshot(edge)?;
        if !self.launched
            && let Some(started) = self.target.launched_process()
        {
            self.ledger.launched(started.process.pid, started.at);
            self.launched = true;
            self.previous = Some((started.at, 0));
        }
        let level = self.ledger.record(&snapshot);

        let cpu = self.ledger.cpu_so_far();
        let before = self.previous.replace((snapshot.at, cpu));
        let share = before.map(|(then, used)| {
            cpu.saturating_sub(used) as f64 / (snapshot.at - then).as_nanos() as f64
        });
        Some(json!({
            "cpu": share.map(|share| (share * 1e6).round() / 1e4),
            "rss": (!level.rss_unreadable).then_some(level.rss),
            "footprint": (snapshot.has_footprint && !level.footprint_unreadable).then_some(level.footprint),
            "processes": level.processes,
        }))
    }
}

impl RunningCollector for Accountant {
    fn polls(&self) -> bool {
        true
    }

    fn sample(&mut self) -> RawSample {
        self.look(false)
    }

    fn open_window(&mut self, at_launch: bool) -> RawSample {
        self.to_exit = at_launch;
        if at_launch {
            return None;
        }
        self.scanner.reset_peaks();
        let sample = self.look(true);
        self.ledger.open_window();
        self.previous = Some((self.ledger.window_bounds().0, 0));
        sample
    }

    fn close_window(&mut self, sheet: &mut WindowReadings) -> RawSample {
        let sample = self.look(true);
        let (opened, mut closed) = self.ledger.window_bounds();
        if let Some(launched) = self.target.launched_process() {
            closed = self
                .target
                .status()
                .exit
                .filter(|_| self.to_exit)
                .map_or(closed, |(_, at)| at);
            if self.expects_cgroup && !launched.in_cgroup {
                sheet.notes.push(
                    "no cgroup could be made for this run, so CPU is from the processes' counters"
                        .into(),
                );
            }
        }
        let seconds = (closed - opened).as_secs_f64();
        let usage = self.ledger.usage();
        let percent = |cpu: Reading| cpu.map(|cpu| cpu / seconds * 100.0);

        sheet.add_reading("cpu_time", usage.tree.cpu.clone());
        sheet.add_reading("wall_time", Reading::Exact(seconds));
        let mut tree: IndexMap<&str, Reading> = readings(usage.tree, seconds).into();
        let lacking = Reading::Absent(format!("{} has no such counter", METRIC_SOURCES.system));
        tree.extend(
            ["idle_wakeups", "cpu_proxy", "billed_proxy"].map(|name| (name, lacking.clone())),
        );
        tree.extend(
            usage
                .totals
                .into_iter()
                .map(|(name, count)| (name, count.map(|count| count / seconds))),
        );
        tree.into_iter()
            .for_each(|(name, reading)| sheet.add_reading(name, reading));
        for (group, (members, child_cpu)) in self.groups.iter().zip(usage.groups) {
            let all = readings(members, seconds)
                .into_iter()
                .chain([("child_cpu", percent(child_cpu))]);
            all.for_each(|(name, reading)| sheet.add_reading(format!("{group}.{name}"), reading));
        }
        for row in usage.rows {
            let groups = row
                .groups
                .iter()
                .filter_map(|group| self.groups.get(*group).cloned())
                .collect();
            let shown = readings(row.usage, seconds)
                .into_iter()
                .filter(|(name, _)| ProcessRow::METRICS.contains(name));
            sheet.processes.push(ProcessRow {
                name: Some(row.name),
                groups,
                readings: Readings::from_iter(shown),
            });
        }
        let rest = Readings::from_iter([("cpu", percent(Reading::Exact(usage.unattributed)))]);
        sheet.processes.push(ProcessRow {
            name: None,
            groups: Vec::new(),
            readings: rest,
        });
        if usage.left_cgroup {
            sheet.notes.push(
                "part of the app left its cgroup, so CPU is from the processes' counters".into(),
            );
        }
        sample
    }
}

fn readings(usage: Usage, seconds: f64) -> [(&'static str, Reading); 8] {
    let rate = |reading: Reading| reading.map(|amount| amount / seconds);
    [
        ("cpu", rate(usage.cpu).map(|share| share * 100.0)),
        ("footprint", usage.footprint),
        ("rss", usage.rss),
        ("rss.max", usage.peak_rss),
        ("wakeups", rate(usage.wakeups)),
        ("writes", rate(usage.writes)),
        ("disk_writes", rate(usage.disk_writes)),
        ("processes", usage.processes),
    ]
}
