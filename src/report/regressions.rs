//! Collects the comparisons that `analysis` found to be worse, in main metrics and details alike.

use std::collections::{HashMap, HashSet};

use crate::analysis::{Comparison, Design, Outcome, Summary};
use crate::results::{Case, Metric};

/// A comparison, with the metric that it is about.
pub type MetricComparison<'a> = (&'a Metric, &'a Comparison);

/// The metric, the case and the arm of each gate that failed.
pub struct FailedGates<'a>(HashSet<(&'a str, &'a Case, &'a str)>);

impl<'a> FailedGates<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        let mut failed = HashSet::new();
        for gate in &summary.gates {
            if gate.outcome == Outcome::Fail {
                failed.insert((&*gate.metric, &gate.case, &*gate.arm));
            }
        }
        Self(failed)
    }

    pub fn include(&self, comparison: &Comparison) -> bool {
        self.0
            .contains(&(&*comparison.metric, &comparison.case, &*comparison.arm))
    }
}

/// Every significant regression.
pub fn regressions<'a>(design: &Design, summary: &'a Summary) -> Vec<MetricComparison<'a>> {
    let mut comparisons = candidates_comparisons(design, summary);
    comparisons.retain(|(metric, comparison)| comparison.is_regression(metric));
    comparisons
}

/// The comparisons of every arm but the control, which is the baseline's own build.
pub fn candidates_comparisons<'a>(
    design: &Design,
    summary: &'a Summary,
) -> Vec<MetricComparison<'a>> {
    let metrics = summary.provenance.metrics.iter();
    let metrics: HashMap<&String, &Metric> = metrics.map(|metric| (&metric.name, metric)).collect();
    let mut comparisons = Vec::new();
    for comparison in &summary.comparisons {
        if !design.arms.is_control(&comparison.arm)
            && let Some(&metric) = metrics.get(&comparison.metric)
        {
            comparisons.push((metric, comparison));
        }
    }
    comparisons
}
