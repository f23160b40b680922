//! The tree by executable: means over the usable runs, so that the rows add up to the total.

use indexmap::IndexMap;

use super::view::{NONE, Table};
use crate::analysis::Summary;
use crate::results::{Case, ProcessRow, Status, WindowRecord};
use crate::units::{Unit, show};

const MOST_ROWS: usize = 15;
/// The column that rows are sorted by.
const CPU: usize = 1;

/// For each of `ProcessRow::METRICS`: the sum over the runs, and whether it is a lower bound.
type Sums = [Option<(f64, bool)>; 5];

type ByArm<'a> = IndexMap<&'a str, Vec<&'a WindowRecord>>;

fn add(sums: &mut Sums, more: Sums) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum = [*sum, more].into_iter().flatten().reduce(|a, b| (a.0 + b.0, a.1 || b.1));
    }
}

pub fn tables(summary: &Summary) -> Vec<Table> {
    let mut windows: IndexMap<(&Case, &Option<String>), ByArm> = IndexMap::new();
    for run in summary.runs.iter().filter(|run| run.status == Status::Ok) {
        for window in run.windows.iter().filter(|window| !window.processes.is_empty()) {
            windows.entry((&run.case, &window.phase)).or_default().entry(&run.arm).or_default().push(window);
        }
    }
    let table = |((case, phase), arms): ((&Case, &Option<String>), ByArm)| {
        let title = phase.as_ref().map_or_else(|| case.to_string(), |phase| case.qualify(phase));
        let header = ["Arm", "Process", "Groups", "Count", "CPU", "Footprint", "RSS", "Wakeups"];
        Table::new(title, &header, arms.into_iter().flat_map(|(arm, windows)| rows(arm, &windows))).trimmed()
    };
    windows.into_iter().map(table).collect()
}

fn rows(arm: &str, windows: &[&WindowRecord]) -> Vec<Vec<String>> {
    let mut named: IndexMap<(String, String), Sums> = IndexMap::new();
    let mut unattributed = Sums::default();
    for row in windows.iter().flat_map(|window| &window.processes) {
        let values = ProcessRow::METRICS
            .map(|metric| row.readings.get(metric))
            .map(|reading| Some((reading.value()?, reading.reason().is_some())));
        let sums =
            row.name.as_ref().map(|name| named.entry((name.clone(), row.groups.join(", "))).or_default());
        add(sums.unwrap_or(&mut unattributed), values);
    }
    let cpu = |sums: &Sums| sums[CPU].map_or(0.0, |(sum, _)| sum);
    named.sort_by(|_, a, _, b| cpu(b).total_cmp(&cpu(a)));
    if named.len() > MOST_ROWS + 1 {
        let rest = named.split_off(MOST_ROWS);
        let others = named.entry((format!("({} others)", rest.len()), String::new())).or_default();
        rest.into_values().for_each(|sums| add(others, sums));
    }
    named.insert(("(not attributed)".into(), String::new()), unattributed);

    let units = [Unit::count(), Unit::percent(), Unit::bytes(), Unit::bytes(), Unit::count().per_second()];
    let row = |((name, groups), sums): ((String, String), Sums)| {
        let cells = sums.into_iter().zip(&units).map(|(sum, unit)| match sum {
            None => NONE.into(),
            Some((sum, partial)) => {
                format!("{}{}", if partial { "≥ " } else { "" }, show(sum / windows.len() as f64, unit))
            }
        });
        [arm.to_owned(), name, groups].into_iter().chain(cells).collect()
    };
    named.into_iter().map(row).collect()
}
