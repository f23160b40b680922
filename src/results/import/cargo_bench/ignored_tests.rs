//! Tells ignored benchmarks from unit tests, which `cargo bench` also lists as `ignored`.

use std::collections::HashSet;

use crate::results::import::row::{CASE_LABEL, Import, ImportedRow, RowStatus};

/// Keeps an ignored entry only if either side has run a benchmark of that name.
pub fn remove_ignored_tests(imports: [&mut Import; 2]) {
    let name = |row: &ImportedRow| row.labels.get(CASE_LABEL).cloned();
    let rows = imports.iter().flat_map(|import| &import.rows);
    let benchmarks: HashSet<_> = rows
        .filter(|row| !matches!(row.status, RowStatus::Skipped(_)))
        .map(name)
        .collect();
    for import in imports {
        import.rows.retain(|row| benchmarks.contains(&name(row)));
    }
}
