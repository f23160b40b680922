//! Splits the costs of the process tree by executable and role, for the table and the chart that show them.
//! The values are means over the usable runs, because medians would not add up to the total.

use indexmap::IndexMap;

use super::summary_index::all_usable_runs;
use super::value_text::{mark_lower_bound, process_name};
use crate::analysis::Summary;
use crate::results::{Case, ProcessRow, WindowRecord};
use crate::units::{Unit, format_value};

/// The processes after this many are summed in one row.
const MAX_NAMED_PROCESSES: usize = 15;

/// The costs by process in one case and phase.
pub struct ProcessBreakdown<'a> {
    /// Names the case and the phase. It is empty if the scenario has neither.
    pub title: String,
    /// Each arm's processes, starting with the one that used the most CPU.
    pub by_arm: IndexMap<&'a str, IndexMap<ProcessLabel, ProcessCosts>>,
}

/// Identifies a row. One executable has several rows if its processes are in different groups.
#[derive(PartialEq, Eq, Hash)]
pub struct ProcessLabel {
    pub name: String,
    /// The names of the groups, separated by commas.
    pub groups: String,
}

impl ProcessLabel {
    fn without_groups(name: String) -> Self {
        Self {
            name,
            groups: String::new(),
        }
    }
}

/// A field is `None` if no run has a value for it.
#[derive(Default)]
pub struct ProcessCosts {
    pub count: Option<ProcessCost>,
    pub cpu: Option<ProcessCost>,
    pub private: Option<ProcessCost>,
    pub footprint: Option<ProcessCost>,
    pub rss: Option<ProcessCost>,
    pub wakeups: Option<ProcessCost>,
}

impl ProcessCosts {
    fn from_row(row: &ProcessRow) -> Self {
        let metrics = ["processes", "cpu", "private", "footprint", "rss", "wakeups"];
        let [count, cpu, private, footprint, rss, wakeups] = metrics.map(|metric| {
            let reading = row.readings.get(metric);
            Some(ProcessCost {
                value: reading.value()?,
                is_lower_bound: reading.reason().is_some(),
            })
        });
        Self {
            count,
            cpu,
            private,
            footprint,
            rss,
            wakeups,
        }
    }

    fn add(&mut self, other: &Self) {
        self.count = sum(self.count, other.count);
        self.cpu = sum(self.cpu, other.cpu);
        self.private = sum(self.private, other.private);
        self.footprint = sum(self.footprint, other.footprint);
        self.rss = sum(self.rss, other.rss);
        self.wakeups = sum(self.wakeups, other.wakeups);
    }

    fn divide_by(&mut self, divisor: f64) {
        let costs = [
            &mut self.count,
            &mut self.cpu,
            &mut self.private,
            &mut self.footprint,
            &mut self.rss,
            &mut self.wakeups,
        ];
        for cost in costs.into_iter().flatten() {
            cost.value /= divisor;
        }
    }

    fn cpu_or_zero(&self) -> f64 {
        self.cpu.map_or(0.0, |cpu| cpu.value)
    }
}

#[derive(Clone, Copy)]
pub struct ProcessCost {
    pub value: f64,
    pub is_lower_bound: bool,
}

impl ProcessCost {
    pub fn format(self, unit: &Unit) -> String {
        mark_lower_bound(format_value(self.value, unit), self.is_lower_bound)
    }
}

/// Adds two costs. `None` is a cost that no row has given, and adds nothing.
fn sum(first: Option<ProcessCost>, second: Option<ProcessCost>) -> Option<ProcessCost> {
    match (first, second) {
        (Some(first), Some(second)) => Some(ProcessCost {
            value: first.value + second.value,
            is_lower_bound: first.is_lower_bound || second.is_lower_bound,
        }),
        _ => first.or(second),
    }
}

type WindowsByArm<'a> = IndexMap<&'a str, Vec<&'a WindowRecord>>;

/// One breakdown for each case and phase in which processes were recorded.
pub fn process_breakdowns(summary: &Summary) -> Vec<ProcessBreakdown<'_>> {
    let mut by_case_and_phase: IndexMap<(&Case, Option<&str>), WindowsByArm> = IndexMap::new();
    for run in all_usable_runs(summary) {
        for window in &run.windows {
            if !window.processes.is_empty() {
                let key = (&run.case, window.phase.as_deref());
                let by_arm = by_case_and_phase.entry(key).or_default();
                by_arm.entry(&run.arm).or_default().push(window);
            }
        }
    }

    let mut breakdowns = Vec::new();
    for ((case, phase), windows_by_arm) in by_case_and_phase {
        let title = match phase {
            Some(phase) => case.qualify(phase),
            None => case.to_string(),
        };
        let by_arm = windows_by_arm
            .into_iter()
            .map(|(arm, windows)| (arm, mean_costs(&windows)))
            .collect();
        breakdowns.push(ProcessBreakdown { title, by_arm });
    }
    breakdowns
}

/// The last row is the CPU that no named process accounts for.
fn mean_costs(windows: &[&WindowRecord]) -> IndexMap<ProcessLabel, ProcessCosts> {
    let mut by_process: IndexMap<ProcessLabel, ProcessCosts> = IndexMap::new();
    let mut unattributed = ProcessCosts::default();
    for row in windows.iter().flat_map(|window| &window.processes) {
        let costs = ProcessCosts::from_row(row);
        match row.label().map(process_name) {
            Some(name) => {
                let label = ProcessLabel {
                    name: name.into(),
                    groups: row.groups.join(", "),
                };
                by_process.entry(label).or_default().add(&costs);
            }
            None => unattributed.add(&costs),
        }
    }
    by_process.sort_by(|_, a, _, b| b.cpu_or_zero().total_cmp(&a.cpu_or_zero()));
    merge_minor_processes(&mut by_process);
    let label = ProcessLabel::without_groups("(not attributed)".into());
    by_process.insert(label, unattributed);
    for costs in by_process.values_mut() {
        costs.divide_by(windows.len() as f64);
    }
    by_process
}

fn merge_minor_processes(by_process: &mut IndexMap<ProcessLabel, ProcessCosts>) {
    // Merging a single process would hide its name without saving a row.
    if by_process.len() <= MAX_NAMED_PROCESSES + 1 {
        return;
    }
    let minor = by_process.split_off(MAX_NAMED_PROCESSES);
    let label = ProcessLabel::without_groups(format!("({} others)", minor.len()));
    let others = by_process.entry(label).or_default();
    for costs in minor.values() {
        others.add(costs);
    }
}
