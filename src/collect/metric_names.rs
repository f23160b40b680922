//! Naming the metrics of collectors that define either one metric or a `metrics` table of several.

use indexmap::IndexMap;

/// Pairs each metric's definition with its name.
///
/// Each entry `NAME` of `table` is called `COLLECTOR.NAME`. If `table` is empty, the only metric is
/// `single`, which the collector's top-level keys define, and it has the collector's name.
pub fn with_metric_names<'a, Definition>(
    collector: &str,
    single: &'a Definition,
    table: &'a IndexMap<String, Definition>,
) -> Vec<(String, &'a Definition)> {
    if table.is_empty() {
        return vec![(collector.into(), single)];
    }
    table
        .iter()
        .map(|(name, definition)| (format!("{collector}.{name}"), definition))
        .collect()
}
