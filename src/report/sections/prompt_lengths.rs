//! The tables that show how the main metrics of an `llm` step change with the prompt's length.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::analysis::{Design, Summary};
use crate::report::summary_index::SummaryIndex;
use crate::report::table::{NO_VALUE, Table};
use crate::report::value_text::format_level;
use crate::results::{Case, Metric};
use crate::units::Scale;

/// The metrics of one phase that are split by prompt length, by their common name and the length.
type MetricsByLength<'a> = IndexMap<&'a str, IndexMap<u32, &'a Metric>>;

/// A table for each case and phase that has prompts of several lengths.
pub fn prompt_length_tables(
    design: &Design,
    summary: &Summary,
    index: &SummaryIndex,
) -> Vec<Table> {
    let mut by_phase: IndexMap<Option<&str>, MetricsByLength> = IndexMap::new();
    for metric in summary.main_metrics() {
        if let Some(length) = metric.prompt_length()
            && let Some(family) = &metric.family
        {
            let families = by_phase.entry(metric.phase.as_deref()).or_default();
            families.entry(family).or_default().insert(length, metric);
        }
    }

    let mut tables = Vec::new();
    for case in &design.cases {
        for (phase, families) in &by_phase {
            let title = match phase {
                Some(phase) => format!("{phase} by prompt length"),
                None => "By prompt length".into(),
            };
            let mut header = vec!["Prompt length", "Arm"];
            header.extend(families.keys());
            let rows = rows(design, index, case, families);
            if !rows.is_empty() {
                let table = Table::new(case.qualify(&title), &header, rows);
                tables.push(table.with_key_columns(2).without_empty_columns());
            }
        }
    }
    tables
}

/// A row for each length and arm that has a value.
fn rows(
    design: &Design,
    index: &SummaryIndex,
    case: &Case,
    families: &MetricsByLength,
) -> Vec<Vec<String>> {
    let lengths: BTreeSet<&u32> = families.values().flat_map(IndexMap::keys).collect();
    let mut rows = Vec::new();
    for length in lengths {
        for arm in design.arms.names() {
            let cell = |by_length: &IndexMap<u32, &Metric>| {
                let metric = by_length.get(length)?;
                let level = index.level(metric, case, arm)?;
                let scale = Scale::new(&metric.unit, level.figure(metric).abs());
                Some(format_level(level, metric, &scale))
            };
            let cells: Vec<Option<String>> = families.values().map(cell).collect();
            if cells.iter().all(Option::is_none) {
                continue;
            }
            let mut row = vec![length.to_string(), arm.to_owned()];
            row.extend(
                cells
                    .into_iter()
                    .map(|cell| cell.unwrap_or(NO_VALUE.into())),
            );
            rows.push(row);
        }
    }
    rows
}
