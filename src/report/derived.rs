//! The tables of thresholds, with their derivation, and of fits.

use super::index::Index;
use super::view::Table;
use crate::analysis::Summary;
use crate::results::{Aggregate, RunStatus};
use crate::units::{Scale, format_value};

pub fn thresholds(summary: &Summary, index: &Index) -> Table {
    let mut rows = Vec::new();
    for metric in summary
        .provenance
        .metrics
        .iter()
        .filter(|metric| metric.aggregate == Aggregate::Max)
    {
        for level in summary
            .levels
            .iter()
            .filter(|level| level.metric == metric.name)
        {
            let runs = index.runs(&level.case, &level.arm);
            let worst = runs
                .iter()
                .find(|run| run.readings.metrics.get(&metric.name) == Some(&level.max));
            let Some((run, working)) =
                worst.and_then(|run| Some((run, run.workings.get(&metric.name)?)))
            else {
                continue;
            };
            rows.push(vec![
                metric.name.clone(),
                level.case.qualify(&level.arm),
                format!(
                    "{}{}",
                    if level.lower_bound { "≥ " } else { "" },
                    format_value(level.max, &metric.unit)
                ),
                format!("{} = {working}", metric.source),
                format!("{}, the largest of {}", run.id, level.n),
            ]);
        }
    }
    Table::new(
        "Thresholds",
        &["Metric", "Arm", "Value", "Derivation", "From run"],
        rows,
    )
}

pub fn fits(summary: &Summary) -> Table {
    let with_interval = |name: String, value: f64, [low, high]: [f64; 2]| {
        let metric = summary
            .provenance
            .metrics
            .iter()
            .find(|metric| metric.name == name);
        let scale = Scale::new(
            &metric.map(|metric| metric.unit.clone()).unwrap_or_default(),
            high.max(-low),
        );
        format!(
            "{} ({} to {})",
            scale.format(value),
            scale.format_number(low),
            scale.format_number(high)
        )
    };
    let runs = summary
        .runs
        .iter()
        .filter(|run| run.status == RunStatus::Ok);
    let rows = runs
        .flat_map(|run| run.fits.iter().map(move |fit| (run, fit)))
        .map(|(run, fit)| {
            vec![
                fit.name.clone(),
                run.case.qualify(&run.id),
                fit.points.len().to_string(),
                with_interval(format!("{}.fixed", fit.name), fit.fixed, fit.fixed_interval),
                with_interval(
                    format!("{}.per_unit", fit.name),
                    fit.per_unit,
                    fit.per_unit_interval,
                ),
            ]
        });
    Table::new(
        "Fits",
        &[
            "Fit",
            "Run",
            "Points",
            "Fixed (95% interval)",
            "Per unit (95% interval)",
        ],
        rows,
    )
}
