//! The tables of a sweep, with a row for each arm and a column for each main metric. A metric that
//! is measured by prompt length comes first, in a table with a column for each length.

use crate::analysis::{Conclusion, Design, LevelChange, Summary};
use crate::report::prompt_length_series::prompt_length_series;
use crate::report::summary_index::SummaryIndex;
use crate::report::table::{ABSENT, NO_VALUE, Table};
use crate::report::value_text::{format_change, format_level};
use crate::results::{Case, Metric};
use crate::units::{Scale, format_percent_change};

/// Further metrics go into further tables, so that each fits a terminal.
const MAX_METRICS_PER_TABLE: usize = 4;

/// With this many arms, a separate table for each is too much to read.
const MIN_ARMS_OF_SWEEP: usize = 4;

/// Whether the scenario has a control or many arms.
fn has_sweep_tables(design: &Design) -> bool {
    design.arms.control.is_some() || design.arms.names().len() >= MIN_ARMS_OF_SWEEP
}

/// Whether it is a sweep with several settings, and not one candidate beside a control.
pub fn is_sweep_of_settings(design: &Design) -> bool {
    has_sweep_tables(design) && design.arms.candidates.len() > 1
}

pub fn sweep_tables(design: &Design, summary: &Summary, index: &SummaryIndex) -> Vec<Table> {
    if !has_sweep_tables(design) {
        return Vec::new();
    }
    let series_by_name = prompt_length_series(summary);
    let mut other_metrics = summary.main_metrics();
    other_metrics.retain(|metric| metric.prompt_length().is_none());

    let mut tables = Vec::new();
    for case in &design.cases {
        let sweep = SweepCase {
            design,
            index,
            case,
        };
        for (name, series) in &series_by_name {
            let mut columns = Vec::new();
            for (length, metric) in series {
                columns.extend(sweep.column(metric, format!("{length} tokens")));
            }
            if !columns.is_empty() {
                tables.push(sweep.table(&format!("{name} by prompt length"), &columns));
            }
        }
        let mut columns = Vec::new();
        for metric in &other_metrics {
            columns.extend(sweep.column(metric, metric.name.clone()));
        }
        for table_columns in columns.chunks(MAX_METRICS_PER_TABLE) {
            tables.push(sweep.table("Sweep", table_columns));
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
    heading: String,
    scale: Scale,
}

impl<'a> SweepCase<'a> {
    /// Returns `None` if no arm has a value for `metric`, or a reason why it has none.
    fn column(&self, metric: &'a Metric, heading: String) -> Option<SweepColumn<'a>> {
        let arms = self.design.arms.names();
        let first_level = arms
            .iter()
            .find_map(|arm| self.index.level(metric, self.case, arm));
        if first_level.is_none() && !arms.iter().any(|arm| self.is_absent(metric, arm)) {
            return None;
        }
        let magnitude = first_level.map_or(0.0, |level| level.figure(metric));
        Some(SweepColumn {
            metric,
            heading,
            scale: Scale::new(&metric.unit, magnitude),
        })
    }

    fn is_absent(&self, metric: &Metric, arm: &str) -> bool {
        self.index.is_absent(metric, self.case, arm)
    }

    fn table(&self, title: &str, columns: &[SweepColumn]) -> Table {
        let mut header = vec!["Arm", "n"];
        header.extend(columns.iter().map(|column| column.heading.as_str()));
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
        Table::new(self.case.qualify(title), &header, rows).with_key_columns(2)
    }

    /// For example: "41.2 tokens/s (+8.0%, outside)".
    fn arm_cell(&self, column: &SweepColumn, arm: &str) -> String {
        let metric = column.metric;
        if self.is_absent(metric, arm) {
            return ABSENT.into();
        }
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
