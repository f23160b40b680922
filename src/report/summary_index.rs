//! Looks up a summary's records by metric, case and arm. A summary holds flat lists, and searching
//! them for every cell would make a large report take quadratic time.

use std::collections::HashMap;

use crate::analysis::{Comparison, Drift, Level, Summary};
use crate::results::{Case, Metric, RunRecord, RunStatus};

type MetricCaseArm<'a> = (&'a str, &'a Case, &'a str);

pub struct SummaryIndex<'a> {
    levels: HashMap<MetricCaseArm<'a>, &'a Level>,
    comparisons: HashMap<MetricCaseArm<'a>, &'a Comparison>,
    drifts: HashMap<(&'a str, &'a Case), &'a Drift>,
    usable_runs: HashMap<(&'a Case, &'a str), Vec<&'a RunRecord>>,
}

impl<'a> SummaryIndex<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        let mut index = Self {
            levels: HashMap::new(),
            comparisons: HashMap::new(),
            drifts: HashMap::new(),
            usable_runs: HashMap::new(),
        };
        for level in &summary.levels {
            let key = (&*level.metric, &level.case, &*level.arm);
            index.levels.insert(key, level);
        }
        for comparison in &summary.comparisons {
            let key = (&*comparison.metric, &comparison.case, &*comparison.arm);
            index.comparisons.insert(key, comparison);
        }
        for drift in &summary.drift {
            index.drifts.insert((&drift.metric, &drift.case), drift);
        }
        for run in all_usable_runs(summary) {
            let key = (&run.case, &*run.arm);
            index.usable_runs.entry(key).or_default().push(run);
        }
        index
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

    pub fn usable_runs(&self, case: &Case, arm: &str) -> Vec<&'a RunRecord> {
        let runs = self.usable_runs.get(&(case, arm));
        runs.cloned().unwrap_or_default()
    }

    /// Whether the arm has no value for `metric` although its runs tried to measure one. What is not
    /// covered has the reason.
    pub fn is_absent(&self, metric: &Metric, case: &Case, arm: &str) -> bool {
        let mut runs = self.usable_runs.get(&(case, arm)).into_iter().flatten();
        self.level(metric, case, arm).is_none()
            && runs.any(|run| run.readings.absent.contains_key(&metric.name))
    }

    pub fn usable_run_count(&self, case: &Case, arm: &str) -> usize {
        self.usable_runs.get(&(case, arm)).map_or(0, Vec::len)
    }
}

/// The runs whose status is `ok`, of every arm and case, in the order in which they ran.
pub fn all_usable_runs(summary: &Summary) -> impl Iterator<Item = &RunRecord> {
    let runs = summary.runs.iter();
    runs.filter(|run| run.status == RunStatus::Ok)
}

/// The metric whose full name is `name`.
pub fn metric_named<'a>(summary: &'a Summary, name: &str) -> Option<&'a Metric> {
    let mut metrics = summary.provenance.metrics.iter();
    metrics.find(|metric| metric.name == name)
}
