//! Refuses a report that a side already has. Counted twice, one launch would look like two that agree
//! exactly, and the confidence interval would be too narrow.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::tool::BenchmarkTool;

#[derive(Default)]
pub struct SeenReports {
    hashes: HashSet<u64>,
}

impl SeenReports {
    /// `report` is a JSON document that starts on `line`.
    pub fn add(&mut self, tool: BenchmarkTool, report: &Value, line: usize) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        match tool {
            // The brief and the full export of the same launches have these in common.
            BenchmarkTool::BenchmarkDotNet => {
                report["Title"].hash(&mut hasher);
                for benchmark in report["Benchmarks"].as_array().into_iter().flatten() {
                    benchmark["FullName"].hash(&mut hasher);
                    benchmark["Statistics"].hash(&mut hasher);
                }
            }
            // So do the files that `--benchmark-save` and `--benchmark-json` write for one launch.
            BenchmarkTool::PytestBenchmark => {
                for benchmark in report["benchmarks"].as_array().into_iter().flatten() {
                    benchmark["fullname"].hash(&mut hasher);
                    benchmark["stats"]["mean"].hash(&mut hasher);
                }
            }
            _ => report.hash(&mut hasher),
        }
        ensure!(
            self.hashes.insert(hasher.finish()),
            "the report that starts on line {line} has the same launches as an earlier one; keep only one of the two"
        );
        Ok(())
    }
}
