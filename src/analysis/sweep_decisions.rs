//! Decides from a sweep which levers (the settings that its arms try) are kept, closed or untried.

use super::evaluate::JudgedScenario;
use super::scenario_info::ArtifactInfo;
use super::summary::{Comparison, Summary};
use super::verdict::{Band, Conclusion, Verdict};
use crate::manifest::{Lever, LeverStatus};
use crate::results::Metric;

/// Why results have no single metric by which to decide a lever.
#[derive(Debug, thiserror::Error)]
pub enum LeverMetricError {
    #[error("these results have no metric `{name}`")]
    Unknown { name: String },
    #[error("`{name}` is several metrics here; name one, such as `{example}`")]
    Ambiguous { name: String, example: String },
    #[error("these results have no main metric")]
    NoMainMetric,
}

/// The one metric that `name` refers to. A name without a phase is ambiguous among several phases.
pub fn find_metric<'a>(summary: &'a Summary, name: &str) -> Result<&'a Metric, LeverMetricError> {
    let metrics = summary.provenance.metrics.iter();
    let mut matching = metrics.filter(|metric| metric.matches_name(name));
    let Some(first) = matching.next() else {
        return Err(LeverMetricError::Unknown { name: name.into() });
    };
    if matching.next().is_some() {
        return Err(LeverMetricError::Ambiguous {
            name: name.into(),
            example: first.name.clone(),
        });
    }
    Ok(first)
}

/// One lever, with its name, for each candidate arm in each case. The levers are decided by the
/// metric `metric_name`, or else by the first main metric.
pub fn levers_from_sweep(
    sweep: &JudgedScenario,
    metric_name: Option<&str>,
) -> Result<Vec<(String, Lever)>, LeverMetricError> {
    let metric = match metric_name {
        Some(name) => find_metric(&sweep.summary, name)?,
        None => {
            let first_main_metric = sweep.summary.main_metrics().into_iter().next();
            first_main_metric.ok_or(LeverMetricError::NoMainMetric)?
        }
    };
    let mut levers = Vec::new();
    for comparison in &sweep.summary.comparisons {
        let arm = &comparison.arm;
        if comparison.metric != metric.name || sweep.design.arms.is_control(arm) {
            continue;
        }
        let vars = sweep
            .info
            .artifacts
            .get(arm)
            .map(ArtifactInfo::describe_vars);
        let lever = Lever {
            status: lever_status(comparison, metric),
            what: vars.filter(|vars| !vars.is_empty()),
            metric: Some(metric.name.clone()),
            // Without a case, the lever has the name of its arm, which therefore need not be given.
            arm: (!comparison.case.is_empty()).then(|| arm.clone()),
            case: comparison.case.clone(),
            ..Lever::default()
        };
        levers.push((comparison.case.qualify(arm), lever));
    }
    Ok(levers)
}

/// A lever is kept if its arm is better, closed if it is not, and untried if the sweep cannot tell.
fn lever_status(comparison: &Comparison, metric: &Metric) -> LeverStatus {
    let improved = metric.better.badness(comparison.difference) < 0.0;
    match comparison.conclusion() {
        Conclusion::Tested { verdict, .. } => match verdict {
            Verdict::Better => LeverStatus::Kept,
            Verdict::Worse | Verdict::Same => LeverStatus::Closed,
            Verdict::Inconclusive => LeverStatus::Untried,
        },
        Conclusion::DriftBandOnly(Band::Outside) if improved => LeverStatus::Kept,
        Conclusion::DriftBandOnly(_) => LeverStatus::Closed,
        Conclusion::TooFewRuns => LeverStatus::Untried,
    }
}
