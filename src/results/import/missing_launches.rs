//! Finds the benchmarks that only some of a side's reports have.
//!
//! pytest-benchmark and JMH leave a benchmark out of their report when it fails. If it fails only now
//! and then, a gate would pass on the launches in which it worked.

use indexmap::IndexMap;

use super::benchmark_dotnet::JOB_LABEL;
use super::limited_rows::{ImportLimit, LimitedRows};
use super::row::{CASE_LABEL, Import, ImportedRow, RowRemark, RowStatus};

/// The reports that have one benchmark.
struct ReportCount<'a> {
    first_row: &'a ImportedRow,
    reports: usize,
    is_measured: bool,
}

/// Adds a skipped row for each report that lacks a benchmark.
///
/// A benchmark is expected in as many reports as the most frequent one is. That need not be all of
/// them, since BenchmarkDotNet writes a report for each class.
pub fn add_missing_launches(import: Import) -> Result<Import, ImportLimit> {
    let mut benchmarks = IndexMap::new();
    for row in &import.rows {
        let benchmark = (row.labels.get(CASE_LABEL), row.labels.get(JOB_LABEL));
        let count = benchmarks.entry(benchmark).or_insert(ReportCount {
            first_row: row,
            reports: 0,
            is_measured: false,
        });
        count.reports += usize::from(!row.is_further_launch);
        count.is_measured |= row.is_measured();
    }
    benchmarks.retain(|_, count| count.is_measured);
    let counts = benchmarks.values().map(|count| count.reports);
    let expected = counts.max().unwrap_or(0);

    let mut incomplete = Vec::new();
    for count in benchmarks.into_values() {
        let present = count.reports;
        if present < expected {
            let row = ImportedRow {
                labels: count.first_row.labels.clone(),
                status: RowStatus::Skipped(RowRemark::MissingFromReports { present, expected }),
                ..ImportedRow::default()
            };
            incomplete.push((row, expected - present));
        }
    }

    let tool = import.tool;
    let mut rows = LimitedRows::default();
    rows.add_all(import)?;
    for (row, missing) in incomplete {
        for _ in 0..missing {
            rows.add(row.clone())?;
        }
    }
    Ok(rows.into_import(tool))
}
