//! The sweep table: an arm a row, against the band within which the baseline itself drifted.

use super::index::Index;
use super::view::{NONE, Table};
use crate::analysis::{Conclusion, Design, LevelChange, Summary};
use crate::results::{Case, Metric};
use crate::units::{Scale, format_percent_change};

const MOST_COLUMNS: usize = 4;

fn is_sweep(design: &Design) -> bool {
    design.arms.control.is_some() || design.arms.names().len() > 3
}

pub fn tables(design: &Design, summary: &Summary, index: &Index) -> Vec<Table> {
    let mut tables = Vec::new();
    for case in design.cases.iter().filter(|_| is_sweep(design)) {
        let columns = summary
            .main_metrics()
            .into_iter()
            .filter_map(|metric| column(design, index, case, metric));
        for columns in columns.collect::<Vec<_>>().chunks(MOST_COLUMNS) {
            let arms = design
                .arms
                .names()
                .into_iter()
                .map(|arm| [arm.into(), index.usable(case, arm).to_string()]);
            let band = design
                .arms
                .control
                .is_some()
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
fn column(design: &Design, index: &Index, case: &Case, metric: &Metric) -> Option<Vec<String>> {
    let baseline = index.level(metric, case, &design.arms.baseline)?;
    let scale = Scale::new(&metric.unit, baseline.figure(metric));
    let format_change = |change: LevelChange| match change {
        LevelChange::Relative(fraction) => format_percent_change(fraction),
        LevelChange::Absolute(difference) => scale.format_difference(difference),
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
        let mut words = vec![format_change(level.change_from(baseline, metric))];
        if !design.arms.is_control(arm) {
            words.extend(conclusion_words(found.conclusion()));
        }
        format!("{figure} ({})", words.join(", "))
    };
    let band = index
        .drift(metric, case)
        .map(|drift| format_change(drift.half_width()).replace('+', "±"));
    let arms = design.arms.names().into_iter().map(cell);
    Some(
        [metric.name.clone()]
            .into_iter()
            .chain(arms)
            .chain([band.unwrap_or(NONE.into())])
            .collect(),
    )
}

/// The arm's place in the drift band and its verdict, as far as each is known.
fn conclusion_words(conclusion: Conclusion) -> Vec<String> {
    match conclusion {
        Conclusion::Tested {
            verdict,
            band: Some(band),
        } => vec![band.to_string(), verdict.to_string()],
        Conclusion::Tested { .. } | Conclusion::DriftBandOnly(_) => vec![conclusion.keyword()],
        Conclusion::TooFewRuns => Vec::new(),
    }
}
