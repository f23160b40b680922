//! The sweep table: an arm a row, against the band within which the baseline itself drifted.

use super::comparisons::main_metrics;
use super::index::Index;
use super::view::{NONE, Table};
use crate::analysis::Summary;
use crate::manifest::Scenario;
use crate::results::{Case, Metric};
use crate::units::{Scale, format_percent_change};

const MOST_COLUMNS: usize = 4;

fn is_sweep(scenario: &Scenario) -> bool {
    scenario.protocol.control || scenario.arms().len() > 3
}

pub fn tables(scenario: &Scenario, summary: &Summary, index: &Index) -> Vec<Table> {
    let mut tables = Vec::new();
    for case in scenario.cases().iter().filter(|_| is_sweep(scenario)) {
        let columns = main_metrics(summary)
            .into_iter()
            .filter_map(|metric| column(scenario, index, case, metric));
        for columns in columns.collect::<Vec<_>>().chunks(MOST_COLUMNS) {
            let arms = scenario
                .arms()
                .into_iter()
                .map(|arm| [arm.into(), index.usable(case, arm).to_string()]);
            let band = scenario
                .protocol
                .control
                .then(|| ["(drift band)".into(), String::new()]);
            let starts = [["Arm".into(), "n".into()]]
                .into_iter()
                .chain(arms)
                .chain(band);
            let mut rows = starts.enumerate().map(|(row, start)| {
                start
                    .into_iter()
                    .chain(columns.iter().map(|cells| cells[row].clone()))
                    .collect()
            });
            let header = rows.next().unwrap_or_default();
            tables.push(Table {
                title: case.qualify("Sweep"),
                header,
                rows: rows.collect(),
            });
        }
    }
    tables
}

/// The heading, a cell for each arm, and the band.
fn column(scenario: &Scenario, index: &Index, case: &Case, metric: &Metric) -> Option<Vec<String>> {
    let base = index
        .level(metric, case, scenario.baseline())?
        .figure(metric);
    let scale = Scale::new(&metric.unit, base);
    let change = |value: f64| {
        if base > 0.0 {
            format_percent_change(value / base - 1.0)
        } else {
            scale.format_difference(value - base)
        }
    };
    let cell = |arm: &str| {
        let Some(level) = index.level(metric, case, arm) else {
            return NONE.to_owned();
        };
        let value = level.figure(metric);
        let figure = format!(
            "{}{}",
            if level.lower_bound { "≥ " } else { "" },
            scale.format(value)
        );
        let Some(found) = index.comparison(metric, case, arm) else {
            return figure;
        };
        let is_control = scenario.control() == Some(arm);
        let words = [
            Some(change(value)),
            found
                .band
                .filter(|_| !is_control)
                .map(|band| band.to_string()),
            found
                .difference_interval
                .filter(|_| !is_control)
                .map(|_| found.verdict.to_string()),
        ];
        format!(
            "{figure} ({})",
            words.into_iter().flatten().collect::<Vec<_>>().join(", ")
        )
    };
    let band = index
        .drift(metric, case)
        .map(|drift| change(drift.band[1]).replace('+', "±"));
    let arms = scenario.arms().into_iter().map(cell);
    Some(
        [metric.name.clone()]
            .into_iter()
            .chain(arms)
            .chain([band.unwrap_or(NONE.into())])
            .collect(),
    )
}
