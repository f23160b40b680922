//! The bar chart of the processes that used the most CPU, with a bar for each arm.

use indexmap::IndexMap;

use super::axis::Axis;
use super::geometry::{Lane, Mark, StripChart, arm_colour};
use crate::report::process_breakdown::{ProcessBreakdown, ProcessCost};
use crate::units::Unit;

/// The table below the chart has the other processes.
const MAX_CHARTED_PROCESSES: usize = 6;

/// The CPU use of one process in one arm.
struct CpuBar {
    arm_index: usize,
    cpu: ProcessCost,
}

pub fn process_cpu_chart(breakdown: &ProcessBreakdown, arms: &[&str]) -> StripChart {
    let mut by_process = bars_by_process(breakdown, arms);
    by_process.sort_by(|_, a, _, b| longest(b).total_cmp(&longest(a)));
    let axis = Axis::covering(by_process.values().map(|bars| longest(bars)).chain([0.0]));

    let mut lanes = Vec::new();
    for (process, bars) in by_process.iter().take(MAX_CHARTED_PROCESSES) {
        for (bar_index, bar) in bars.iter().enumerate() {
            let label = if bar_index == 0 { process } else { "" };
            let cpu = bar.cpu.format(&Unit::percent());
            lanes.push(Lane {
                label: label.into(),
                note: format!("{cpu} {}", arms[bar.arm_index]),
                badge: String::new(),
                marks: vec![Mark::Bar {
                    from: 0.0,
                    to: axis.position(bar.cpu.value),
                    class: arm_colour(bar.arm_index),
                }],
            });
        }
    }
    let title = if breakdown.title.is_empty() {
        "CPU".into()
    } else {
        format!("CPU: {}", breakdown.title)
    };
    StripChart {
        title,
        ticks: axis.ticks_in_unit(&Unit::percent()),
        lanes,
    }
}

fn bars_by_process(breakdown: &ProcessBreakdown, arms: &[&str]) -> IndexMap<String, Vec<CpuBar>> {
    let mut by_process: IndexMap<String, Vec<CpuBar>> = IndexMap::new();
    for (arm_index, arm) in arms.iter().enumerate() {
        let Some(processes) = breakdown.by_arm.get(arm) else {
            continue;
        };
        for (process, costs) in processes {
            let label = if process.groups.is_empty() {
                process.name.clone()
            } else {
                format!("{} ({})", process.name, process.groups)
            };
            let bars = by_process.entry(label).or_default();
            if let Some(cpu) = costs.cpu {
                bars.push(CpuBar { arm_index, cpu });
            }
        }
    }
    by_process
}

fn longest(bars: &[CpuBar]) -> f64 {
    bars.iter().map(|bar| bar.cpu.value).fold(0.0, f64::max)
}
