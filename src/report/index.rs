//! A summary's figures by metric, case and arm.

use std::collections::HashMap;

use crate::analysis::{Comparison, Drift, Level, Summary};
use crate::results::{Case, Metric, RunRecord, RunStatus};

type Key<'a> = (&'a str, &'a Case, &'a str);

pub struct Index<'a> {
    levels: HashMap<Key<'a>, &'a Level>,
    comparisons: HashMap<Key<'a>, &'a Comparison>,
    drifts: HashMap<(&'a str, &'a Case), &'a Drift>,
    usable: HashMap<(&'a Case, &'a str), Vec<&'a RunRecord>>,
}

impl<'a> Index<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        let mut usable: HashMap<_, Vec<_>> = HashMap::new();
        for run in summary
            .runs
            .iter()
            .filter(|run| run.status == RunStatus::Ok)
        {
            usable.entry((&run.case, &*run.arm)).or_default().push(run);
        }
        Self {
            levels: summary
                .levels
                .iter()
                .map(|one| ((&*one.metric, &one.case, &*one.arm), one))
                .collect(),
            comparisons: summary
                .comparisons
                .iter()
                .map(|one| ((&*one.metric, &one.case, &*one.arm), one))
                .collect(),
            drifts: summary
                .drift
                .iter()
                .map(|one| ((&*one.metric, &one.case), one))
                .collect(),
            usable,
        }
    }

    pub fn level(&self, metric: &Metric, case: &Case, arm: &str) -> Option<&'a Level> {
        self.levels.get(&(&*metric.name, case, arm)).copied()
    }

    pub fn comparison(&self, metric: &Metric, case: &Case, arm: &str) -> Option<&'a Comparison> {
        self.comparisons.get(&(&*metric.name, case, arm)).copied()
    }

    pub fn drift(&self, metric: &Metric, case: &Case) -> Option<&'a Drift> {
        self.drifts.get(&(&*metric.name, case)).copied()
    }

    /// The runs that count.
    pub fn runs(&self, case: &Case, arm: &str) -> Vec<&'a RunRecord> {
        self.usable.get(&(case, arm)).cloned().unwrap_or_default()
    }

    pub fn usable(&self, case: &Case, arm: &str) -> usize {
        self.usable.get(&(case, arm)).map_or(0, Vec::len)
    }
}
