//! The tree by executable: means over the usable runs, so that the rows add up to the total.

use indexmap::IndexMap;

use super::chart::{Axis, Lane, Mark, Strips, colour};
use super::view::{NONE, Table};
use crate::analysis::Summary;
use crate::results::{Case, ProcessRow, RunStatus, WindowRecord};
use crate::units::{Unit, format_value};

const MOST_ROWS: usize = 15;
/// The column that rows are sorted by.
const CPU: usize = 1;

/// For each of `ProcessRow::METRICS`: the sum over the runs, and whether it is a lower bound.
type Sums = [Option<Sum>; 5];
type Sum = (f64, bool);

type ByArm<'a> = IndexMap<&'a str, Vec<&'a WindowRecord>>;

fn add(sums: &mut Sums, more: Sums) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum = [*sum, more]
            .into_iter()
            .flatten()
            .reduce(|a, b| (a.0 + b.0, a.1 || b.1));
    }
}

/// Each case and phase under its title.
fn grouped(summary: &Summary) -> impl Iterator<Item = (String, ByArm<'_>)> {
    let mut windows: IndexMap<(&Case, &Option<String>), ByArm> = IndexMap::new();
    for run in summary
        .runs
        .iter()
        .filter(|run| run.status == RunStatus::Ok)
    {
        for window in run
            .windows
            .iter()
            .filter(|window| !window.processes.is_empty())
        {
            windows
                .entry((&run.case, &window.phase))
                .or_default()
                .entry(&run.arm)
                .or_default()
                .push(window);
        }
    }
    windows.into_iter().map(|((case, phase), arms)| {
        (
            phase
                .as_ref()
                .map_or_else(|| case.to_string(), |phase| case.qualify(phase)),
            arms,
        )
    })
}

pub fn tables(summary: &Summary) -> Vec<Table> {
    let header = [
        "Arm",
        "Process",
        "Groups",
        "Count",
        "CPU",
        "Footprint",
        "RSS",
        "Wakeups",
    ];
    let units = [
        Unit::count(),
        Unit::percent(),
        Unit::bytes(),
        Unit::bytes(),
        Unit::count().per_second(),
    ];
    let rows = |(arm, windows): (&str, Vec<&WindowRecord>)| {
        let row = |((name, groups), means): ((String, String), Sums)| {
            let cells = means
                .into_iter()
                .zip(&units)
                .map(|(mean, unit)| mean.map_or(NONE.into(), |mean| cell(mean, unit)));
            [arm.to_owned(), name, groups]
                .into_iter()
                .chain(cells)
                .collect()
        };
        means(&windows).into_iter().map(row).collect::<Vec<_>>()
    };
    grouped(summary)
        .map(|(title, arms)| Table::new(title, &header, arms.into_iter().flat_map(rows)).trimmed())
        .collect()
}

fn cell((mean, partial): Sum, unit: &Unit) -> String {
    format!(
        "{}{}",
        if partial { "≥ " } else { "" },
        format_value(mean, unit)
    )
}

/// The CPU of the processes that use the most, a bar for each arm.
pub fn strips(summary: &Summary, arms: &[&str]) -> Vec<Strips> {
    const MOST_PROCESSES: usize = 6;
    let strips = |(title, found): (String, ByArm)| {
        let mut bars: IndexMap<String, Vec<(usize, Sum)>> = IndexMap::new();
        for (index, windows) in arms
            .iter()
            .enumerate()
            .filter_map(|(index, arm)| Some((index, found.get(arm)?)))
        {
            for ((name, groups), means) in means(windows) {
                let name = if groups.is_empty() {
                    name
                } else {
                    format!("{name} ({groups})")
                };
                bars.entry(name)
                    .or_default()
                    .extend(means[CPU].map(|cpu| (index, cpu)));
            }
        }
        let most =
            |bars: &[(usize, Sum)]| bars.iter().map(|(_, (cpu, _))| *cpu).fold(0.0, f64::max);
        bars.sort_by(|_, a, _, b| most(b).total_cmp(&most(a)));
        let axis = Axis::around(bars.values().map(|bars| most(bars)).chain([0.0]));
        let lanes = bars.iter().take(MOST_PROCESSES).flat_map(|(name, bars)| {
            bars.iter()
                .enumerate()
                .map(move |(place, (index, cpu))| Lane {
                    label: if place == 0 {
                        name.clone()
                    } else {
                        String::new()
                    },
                    note: format!("{} {}", cell(*cpu, &Unit::percent()), arms[*index]),
                    badge: String::new(),
                    marks: vec![Mark::Bar {
                        from: 0.0,
                        to: axis.at(cpu.0),
                        class: colour(*index),
                    }],
                })
        });
        let title = if title.is_empty() {
            "CPU".into()
        } else {
            format!("CPU: {title}")
        };
        Strips {
            title,
            ticks: axis.ticks_in(&Unit::percent()),
            lanes: lanes.collect(),
        }
    };
    grouped(summary).map(strips).collect()
}

/// By the name of the process and its groups.
fn means(windows: &[&WindowRecord]) -> IndexMap<(String, String), Sums> {
    let mut named: IndexMap<(String, String), Sums> = IndexMap::new();
    let mut unattributed = Sums::default();
    for row in windows.iter().flat_map(|window| &window.processes) {
        let values = ProcessRow::METRICS
            .map(|metric| row.readings.get(metric))
            .map(|reading| Some((reading.value()?, reading.reason().is_some())));
        let sums = row.name.as_ref().map(|name| {
            named
                .entry((name.clone(), row.groups.join(", ")))
                .or_default()
        });
        add(sums.unwrap_or(&mut unattributed), values);
    }
    let cpu = |sums: &Sums| sums[CPU].map_or(0.0, |(sum, _)| sum);
    named.sort_by(|_, a, _, b| cpu(b).total_cmp(&cpu(a)));
    if named.len() > MOST_ROWS + 1 {
        let rest = named.split_off(MOST_ROWS);
        let others = named
            .entry((format!("({} others)", rest.len()), String::new()))
            .or_default();
        rest.into_values().for_each(|sums| add(others, sums));
    }
    named.insert(("(not attributed)".into(), String::new()), unattributed);
    named
        .values_mut()
        .flatten()
        .flatten()
        .for_each(|(sum, _)| *sum /= windows.len() as f64);
    named
}
