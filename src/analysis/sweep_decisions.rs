//! Decides from a sweep which levers (the settings that its arms try) are kept, closed or untried.

use super::evaluate::JudgedScenario;
use super::lever_evidence::LeverEvidence;
use super::scenario_info::ArtifactInfo;
use super::summary::Summary;
use super::verdict::Verdict;
use crate::manifest::{Lever, LeverStatus, gates_on};
use crate::results::{ByPromptLength, Case, Metric};

/// Why results have no metric by which to decide a lever.
#[derive(Debug, thiserror::Error)]
pub enum LeverMetricError {
    #[error("these results have no metric `{name}`")]
    Unknown { name: String },
    #[error("`{name}` is several metrics here; name one, such as `{example}`")]
    Ambiguous { name: String, example: String },
    #[error(
        "the scenario has no gate, so nothing says what its levers are meant to improve; \
        name a metric with --metric. The main ones are: {}",
        .main_metrics.join(", ")
    )]
    NeitherNamedNorGated { main_metrics: Vec<String> },
}

/// The one metric that `name` refers to. A name without a phase is ambiguous among several phases.
pub fn find_metric<'a>(summary: &'a Summary, name: &str) -> Result<&'a Metric, LeverMetricError> {
    let metrics = &summary.provenance.metrics;
    if let Some(metric) = metrics.iter().find(|metric| metric.name == name) {
        return Ok(metric);
    }
    let mut matching = metrics.iter().filter(|metric| metric.matches_name(name));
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
/// metrics that `metric_name` covers, or else by the gated metrics.
pub fn levers_from_sweep(
    sweep: &JudgedScenario,
    metric_name: Option<&str>,
) -> Result<Vec<(String, Lever)>, LeverMetricError> {
    let mut levers = Vec::new();
    for case in &sweep.design.cases {
        let metrics = deciding_metrics(sweep, case, metric_name);
        for arm in &sweep.design.arms.candidates {
            let evidence: Vec<LeverEvidence> = metrics
                .iter()
                .map(|metric| LeverEvidence::new(sweep, metric, case, arm))
                .collect();
            let Some((status, cited)) = decide(&evidence) else {
                continue;
            };
            let vars = sweep
                .info
                .artifacts
                .get(arm)
                .map(ArtifactInfo::describe_vars);
            let lever = Lever {
                status,
                what: vars.filter(|vars| !vars.is_empty()),
                metric: Some(cited.metric.name.clone()),
                // Without a case, the lever has the name of its arm, which therefore need not be given.
                arm: (!case.is_empty()).then(|| arm.clone()),
                case: case.clone(),
                ..Lever::default()
            };
            levers.push((case.qualify(arm), lever));
        }
    }
    if !levers.is_empty() {
        return Ok(levers);
    }
    Err(match metric_name {
        Some(name) => LeverMetricError::Unknown { name: name.into() },
        None => {
            let main_metrics = sweep.summary.main_metrics().into_iter();
            LeverMetricError::NeitherNamedNorGated {
                main_metrics: main_metrics.map(|metric| metric.name.clone()).collect(),
            }
        }
    })
}

/// The metrics that `name` covers. Without a name, they are those that have a regression gate or, if
/// there are none, those that have a `max` or `min` gate.
fn deciding_metrics<'a>(
    sweep: &'a JudgedScenario,
    case: &Case,
    name: Option<&str>,
) -> Vec<&'a Metric> {
    let summary = &sweep.summary;
    let mut metrics: Vec<&Metric> = summary.provenance.metrics.iter().collect();
    // Each prompt length that the case has is judged in place of their pooled value, as in a gate.
    metrics.retain(|metric| match metric.by_prompt_length {
        Some(ByPromptLength::Pooled) => false,
        Some(ByPromptLength::Length(_)) => {
            let mut runs = summary.runs.iter();
            runs.any(|run| run.case == *case && run.readings.contains(&metric.name))
        }
        Some(ByPromptLength::Planned) | None => true,
    });
    if let Some(name) = name {
        metrics.retain(|metric| metric.matches_name(name));
        return metrics;
    }

    let gates = &sweep.design.gates;
    metrics.retain(|metric| gates_on(gates, metric, case).next().is_some());
    let has_regression_gate = |metric: &&Metric| {
        gates_on(gates, metric, case).any(|(_, gate)| gate.max_regression.is_some())
    };
    if metrics.iter().any(has_regression_gate) {
        metrics.retain(has_regression_gate);
    }
    metrics
}

/// The status of a lever from its `evidence` on each deciding metric, with the piece that explains
/// the status. Returns `None` if there is no evidence.
///
/// A lever is closed if it is worse in any metric or the same in all. It is kept if it is better in
/// one, and a regression is ruled out in all the others. Otherwise it stays untried.
fn decide(evidence: &[LeverEvidence]) -> Option<(LeverStatus, &LeverEvidence)> {
    let with_verdict = |verdict| {
        evidence
            .iter()
            .find(|piece| piece.sound_verdict() == Some(verdict))
    };
    if let Some(worse) = with_verdict(Verdict::Worse) {
        return Some((LeverStatus::Closed, worse));
    }
    let mut doubtful = evidence
        .iter()
        .filter(|piece| piece.sound_verdict().is_none());
    if let Some(better) = with_verdict(Verdict::Better) {
        return Some(match doubtful.find(|piece| !piece.rules_out_regression()) {
            Some(possibly_worse) => (LeverStatus::Untried, possibly_worse),
            None => (LeverStatus::Kept, better),
        });
    }
    match doubtful.next() {
        Some(undecided) => Some((LeverStatus::Untried, undecided)),
        None => Some((LeverStatus::Closed, evidence.first()?)),
    }
}
