//! What the charts of one scenario are drawn from.

use std::collections::HashSet;

use crate::analysis::{JudgedScenario, Summary};
use crate::report::summary_index::SummaryIndex;
use crate::results::{Case, Metric};

pub struct ChartData<'a> {
    pub summary: &'a Summary,
    pub index: SummaryIndex<'a>,
    pub main_metrics: Vec<&'a Metric>,
    pub baseline: &'a str,
    /// Every arm, with the baseline first. An arm's index here decides its colour.
    pub arms: Vec<&'a str>,
    /// The name of each metric that has a gate, with the case in which it has.
    gated: HashSet<(&'a str, &'a Case)>,
}

impl<'a> ChartData<'a> {
    pub fn new(judged: &'a JudgedScenario) -> Self {
        let gates = judged.summary.gates.iter();
        Self {
            summary: &judged.summary,
            index: SummaryIndex::new(&judged.summary),
            main_metrics: judged.summary.main_metrics(),
            baseline: &judged.design.arms.baseline,
            arms: judged.design.arms.names(),
            gated: gates
                .map(|gate| (gate.metric.as_str(), &gate.case))
                .collect(),
        }
    }

    pub fn is_gated(&self, metric: &Metric, case: &Case) -> bool {
        self.gated.contains(&(metric.name.as_str(), case))
    }

    /// The id and the value of each usable run that has a value for `metric`.
    pub fn run_values(&self, metric: &Metric, case: &Case, arm: &str) -> Vec<(&'a str, f64)> {
        let runs = self.index.usable_runs(case, arm).into_iter();
        runs.filter_map(|run| Some((&*run.id, *run.readings.metrics.get(&metric.name)?)))
            .collect()
    }
}
