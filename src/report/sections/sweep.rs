//! The tables of a sweep, with a row for each arm and a column for each main metric.

use crate::analysis::{Conclusion, Design, LevelChange, Summary};
use crate::report::summary_index::SummaryIndex;
use crate::report::table::{NO_VALUE, Table};
use crate::report::value_text::{format_change, format_level};
use crate::results::{Case, Metric};
use crate::units::{Scale, format_percent_change};

/// Further metrics go into further tables, so that each fits a terminal.
const MAX_METRICS_PER_TABLE: usize = 4;

/// With this many arms, a separate table for each is too much to read.
const MIN_ARMS_OF_SWEEP: usize = 4;

/// Returns no tables unless the scenario has a control or many arms.
pub fn sweep_tables(design: &Design, summary: &Summary, index: &SummaryIndex) -> Vec<Table> {
    let is_sweep = design.arms.control.is_some() || design.arms.names().len() >= MIN_ARMS_OF_SWEEP;
    if !is_sweep {
        return Vec::new();
    }
    let main_metrics = summary.main_metrics();
    let mut tables = Vec::new();
    for case in &design.cases {
        let sweep = SweepCase {
            design,
            index,
            case,
        };
        let columns: Vec<SweepColumn> = main_metrics
            .iter()
            .filter_map(|metric| sweep.column(metric))
            .collect();
        for table_columns in columns.chunks(MAX_METRICS_PER_TABLE) {
            tables.push(sweep.table(table_columns));
        }
    }
    tables
}

/// The results of a sweep in one case.
struct SweepCase<'a> {
    design: &'a Design,
    index: &'a SummaryIndex<'a>,
    case: &'a Case,
}

/// A metric, with the scale that suits the baseline's value.
struct SweepColumn<'a> {
    metric: &'a Metric,
    scale: Scale,
}

impl<'a> SweepCase<'a> {
    /// Returns `None` if the baseline has no value for `metric`.
    fn column(&self, metric: &'a Metric) -> Option<SweepColumn<'a>> {
        let baseline_arm = &self.design.arms.baseline;
        let baseline = self.index.level(metric, self.case, baseline_arm)?;
        Some(SweepColumn {
            metric,
            scale: Scale::new(&metric.unit, baseline.figure(metric)),
        })
    }

    fn table(&self, columns: &[SweepColumn]) -> Table {
        let mut header = vec!["Arm", "n"];
        header.extend(columns.iter().map(|column| column.metric.name.as_str()));
        let mut rows = Vec::new();
        for arm in self.design.arms.names() {
            let run_count = self.index.usable_run_count(self.case, arm);
            let mut row = vec![arm.to_owned(), run_count.to_string()];
            row.extend(columns.iter().map(|column| self.arm_cell(column, arm)));
            rows.push(row);
        }
        if self.design.arms.control.is_some() {
            let mut row = vec!["(drift band)".to_owned(), String::new()];
            row.extend(columns.iter().map(|column| self.drift_band_cell(column)));
            rows.push(row);
        }
        Table::new(self.case.qualify("Sweep"), &header, rows)
    }

    /// For example: "41.2 tokens/s (+8.0%, outside)".
    fn arm_cell(&self, column: &SweepColumn, arm: &str) -> String {
        let metric = column.metric;
        let Some(level) = self.index.level(metric, self.case, arm) else {
            return NO_VALUE.into();
        };
        let value = format_level(level, metric, &column.scale);
        let Some(comparison) = self.index.comparison(metric, self.case, arm) else {
            return value;
        };
        let mut remarks = vec![format_change(comparison, metric)];
        // The control is the baseline's own build, so a verdict on it would mislead.
        if !self.design.arms.is_control(arm) {
            remarks.extend(conclusion_words(comparison.conclusion()));
        }
        format!("{value} ({})", remarks.join(", "))
    }

    /// For example: "±5.0%".
    fn drift_band_cell(&self, column: &SweepColumn) -> String {
        let Some(drift) = self.index.drift(column.metric, self.case) else {
            return NO_VALUE.into();
        };
        let half_width = match drift.half_width() {
            LevelChange::Relative(fraction) => format_percent_change(fraction),
            LevelChange::Absolute(difference) => {
                Scale::new(&column.metric.unit, difference).format_difference(difference)
            }
        };
        half_width.replace('+', "±")
    }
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
