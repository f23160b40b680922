//! The tables of what each process of the tree cost.

use crate::analysis::Summary;
use crate::report::process_breakdown::{
    ProcessCost, ProcessCosts, ProcessLabel, process_breakdowns,
};
use crate::report::table::{NO_VALUE, Table};
use crate::units::Unit;

const HEADER: [&str; 9] = [
    "Arm",
    "Process",
    "Groups",
    "Count",
    "CPU",
    "Private",
    "Footprint",
    "RSS",
    "Wakeups",
];

/// One table for each case and phase.
pub fn process_tables(summary: &Summary) -> Vec<Table> {
    let mut tables = Vec::new();
    for breakdown in process_breakdowns(summary) {
        let mut rows = Vec::new();
        for (arm, processes) in &breakdown.by_arm {
            for (process, costs) in processes {
                rows.push(row(arm, process, costs));
            }
        }
        tables.push(Table::new(breakdown.title, &HEADER, rows).without_empty_columns());
    }
    tables
}

fn row(arm: &str, process: &ProcessLabel, costs: &ProcessCosts) -> Vec<String> {
    vec![
        arm.into(),
        process.name.clone(),
        process.groups.clone(),
        cost_cell(costs.count, &Unit::count()),
        cost_cell(costs.cpu, &Unit::percent()),
        cost_cell(costs.private, &Unit::bytes()),
        cost_cell(costs.footprint, &Unit::bytes()),
        cost_cell(costs.rss, &Unit::bytes()),
        cost_cell(costs.wakeups, &Unit::count().per_second()),
    ]
}

fn cost_cell(cost: Option<ProcessCost>, unit: &Unit) -> String {
    match cost {
        Some(cost) => cost.format(unit),
        None => NO_VALUE.into(),
    }
}
