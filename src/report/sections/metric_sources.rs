//! The table that says where the values of each metric came from.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use crate::analysis::Summary;
use crate::report::table::Table;

/// A row for each source. Metrics without any value are left out, and a metric that several phases
/// have is named once.
pub fn metric_sources_table(summary: &Summary) -> Table {
    let measured: HashSet<&String> = summary.levels.iter().map(|level| &level.metric).collect();
    let mut names_by_source: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    for metric in &summary.provenance.metrics {
        if measured.contains(&metric.name) {
            let names = names_by_source.entry(&metric.source).or_default();
            names.insert(metric.name_without_phase());
        }
    }
    let rows = names_by_source
        .into_iter()
        .map(|(source, names)| vec![Vec::from_iter(names).join(", "), source.into()]);
    Table::new("Sources", &["Metrics", "Source"], rows).ending_in_sentences()
}
