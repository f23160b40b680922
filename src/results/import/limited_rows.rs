//! Collects the rows of one import, and refuses an import that would need too much memory.
//!
//! The memory depends on the number of results, and not on the size of the file: a result can be
//! two bytes of JSON, and a label that a file states once is repeated in each of its rows. The
//! limits keep the comparison of two files under 1 GB, which `cargo bench --bench imports` measures.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::row::{Import, ImportedRow, RowStatus, UnreadableResult};
use super::tool::BenchmarkTool;
use crate::results::Metric;

pub const MAX_RESULTS: usize = 200_000;
pub const MAX_NAMES: usize = 1_000;
const MAX_FIELDS: usize = 1_000_000;
const MAX_RESULTS_TIMES_METRICS: usize = 5_000_000;
const MAX_TEXT_BYTES: usize = 32 << 20;

/// The limit that an import has exceeded.
#[derive(Debug, thiserror::Error)]
pub enum ImportLimit {
    #[error("it has more than 200,000 results; {SPLIT_HINT}")]
    Results,
    #[error("it has more than 1,000 different names of metrics and labels")]
    Names,
    #[error("its results have more than 1,000,000 values and labels in all; {SPLIT_HINT}")]
    Fields,
    #[error("its number of results times its number of metrics exceeds 5,000,000; {SPLIT_HINT}")]
    ResultsTimesMetrics,
    #[error("the names and labels of its results add up to more than 32 MiB; {SPLIT_HINT}")]
    Text,
}

const SPLIT_HINT: &str = "split it, and compare the parts";

#[derive(Default)]
pub struct LimitedRows {
    rows: Vec<ImportedRow>,
    unreadable: Vec<UnreadableResult>,
    /// The latest definition of each metric, which the rows share.
    metrics: HashMap<String, Rc<Metric>>,
    label_names: HashSet<String>,
    fields: usize,
    text_bytes: usize,
    /// A skipped row stands for an absent value of each metric, with its remark as the reason.
    skipped_rows: usize,
    skipped_text_bytes: usize,
}

impl LimitedRows {
    pub fn add(&mut self, mut row: ImportedRow) -> Result<(), ImportLimit> {
        for value in &mut row.values {
            value.metric = self.shared_definition(&value.metric);
            self.text_bytes += value.metric.name.len();
            self.text_bytes += value.reading.reason().map_or(0, str::len);
        }
        for (name, text) in &row.labels {
            if !self.label_names.contains(name) {
                self.label_names.insert(name.clone());
            }
            self.text_bytes += name.len() + text.len();
        }
        match &row.status {
            RowStatus::Measured => {}
            RowStatus::Failed(remark) => self.text_bytes += remark.to_string().len(),
            RowStatus::Skipped(remark) => {
                self.skipped_rows += 1;
                self.skipped_text_bytes += remark.to_string().len();
            }
        }
        self.fields += row.values.len() + row.labels.len();
        row.values.shrink_to_fit();
        row.labels.shrink_to_fit();
        self.rows.push(row);
        self.check_limits()
    }

    pub fn add_unreadable(&mut self, result: UnreadableResult) -> Result<(), ImportLimit> {
        self.unreadable.push(result);
        self.check_limits()
    }

    pub fn add_all(&mut self, import: Import) -> Result<(), ImportLimit> {
        for row in import.rows {
            self.add(row)?;
        }
        for result in import.unreadable {
            self.add_unreadable(result)?;
        }
        Ok(())
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn last(&self) -> Option<&ImportedRow> {
        self.rows.last()
    }

    pub fn into_import(mut self, tool: BenchmarkTool) -> Import {
        self.rows.shrink_to_fit();
        Import {
            tool,
            rows: self.rows,
            unreadable: self.unreadable,
        }
    }

    fn shared_definition(&mut self, metric: &Rc<Metric>) -> Rc<Metric> {
        if let Some(known) = self.metrics.get(&metric.name)
            && known == metric
        {
            return known.clone();
        }
        self.metrics.insert(metric.name.clone(), metric.clone());
        metric.clone()
    }

    fn check_limits(&self) -> Result<(), ImportLimit> {
        if self.rows.len() + self.unreadable.len() > MAX_RESULTS {
            return Err(ImportLimit::Results);
        }
        if self.metrics.len() + self.label_names.len() > MAX_NAMES {
            return Err(ImportLimit::Names);
        }
        let metrics = self.metrics.len().max(1);
        if self.fields + self.skipped_rows * metrics > MAX_FIELDS {
            return Err(ImportLimit::Fields);
        }
        if self.rows.len() * metrics > MAX_RESULTS_TIMES_METRICS {
            return Err(ImportLimit::ResultsTimesMetrics);
        }
        if self.text_bytes + self.skipped_text_bytes * metrics > MAX_TEXT_BYTES {
            return Err(ImportLimit::Text);
        }
        Ok(())
    }
}
