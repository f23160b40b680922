//! The table of the straight lines that were fitted to the values of each run.

use crate::analysis::Summary;
use crate::report::summary_index::{all_usable_runs, metric_named};
use crate::report::table::{NO_VALUE, Table};
use crate::results::{FitRecord, RunRecord};
use crate::units::{Scale, Unit};

pub fn fits_table(summary: &Summary) -> Table {
    let mut rows = Vec::new();
    for run in all_usable_runs(summary) {
        for fit in &run.fits {
            rows.push(row(summary, run, fit));
        }
    }
    let header = [
        "Fit",
        "Run",
        "Points",
        "Fixed (95% CI)",
        "Per unit (95% CI)",
    ];
    Table::new("Fits", &header, rows).without_empty_columns()
}

fn row(summary: &Summary, run: &RunRecord, fit: &FitRecord) -> Vec<String> {
    // Each coefficient is also a metric, which has its unit.
    let unit_of = |coefficient: &str| {
        let metric = metric_named(summary, &format!("{}.{coefficient}", fit.name));
        metric.map(|metric| metric.unit.clone()).unwrap_or_default()
    };
    // An entry of a history has no points.
    let point_count = match fit.points.len() {
        0 => NO_VALUE.into(),
        count => count.to_string(),
    };
    vec![
        fit.name.clone(),
        run.case.qualify(&run.id),
        point_count,
        coefficient_cell(fit.fixed, fit.fixed_interval, &unit_of("fixed")),
        coefficient_cell(fit.per_unit, fit.per_unit_interval, &unit_of("per_unit")),
    ]
}

fn coefficient_cell(estimate: f64, [low, high]: [f64; 2], unit: &Unit) -> String {
    let scale = Scale::new(unit, high.max(-low));
    format!(
        "{} ({} to {})",
        scale.format(estimate),
        scale.format_number(low),
        scale.format_number(high)
    )
}
