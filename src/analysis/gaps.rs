//! Lists what the results do not cover.

use indexmap::{IndexMap, IndexSet};

use super::experiment::Experiment;
use super::reasons::{GapReason, GapSubject, RunCount};
use super::summary::Gap;
use crate::results::{RunRecord, RunStatus};

/// Every gap once: those that the scenario declares, the skipped arms, the metrics that were not
/// fully measured, and whatever only one side of the comparison has.
pub fn find_gaps(experiment: &Experiment) -> Vec<Gap> {
    let mut gaps = IndexSet::new();
    for topic in &experiment.design.declared_gaps {
        gaps.insert(Gap {
            subject: GapSubject::Topic(topic.clone()),
            reason: GapReason::Declared,
        });
    }
    for run in &experiment.runs {
        if run.status == RunStatus::Skipped {
            gaps.insert(skipped_arm(run));
        }
    }
    gaps.extend(incomplete_metrics(&experiment.runs));
    if let Some(pairing) = experiment.baseline.pairing() {
        gaps.extend(pairing.one_sided.iter().cloned());
    }
    gaps.into_iter().collect()
}

fn skipped_arm(run: &RunRecord) -> Gap {
    Gap {
        subject: GapSubject::ArmInCase {
            arm: run.arm.clone(),
            case: run.case.clone(),
        },
        reason: GapReason::Skipped {
            reason: run.reason.clone().unwrap_or_default(),
        },
    }
}

/// Why a run has no complete value for a metric, in the words that the run recorded.
#[derive(PartialEq, Eq, Hash)]
enum Incompleteness<'a> {
    Absent(&'a str),
    LowerBound(&'a str),
    Partial(&'a str),
}

/// One gap for each metric and reason, with the number of usable runs that it affects.
fn incomplete_metrics(runs: &[RunRecord]) -> Vec<Gap> {
    let mut usable = 0;
    let mut affected_runs: IndexMap<(&str, Incompleteness), usize> = IndexMap::new();
    for run in runs.iter().filter(|run| run.status == RunStatus::Ok) {
        usable += 1;
        for (metric, reason) in &run.readings.absent {
            let key = (metric.as_str(), Incompleteness::Absent(reason));
            *affected_runs.entry(key).or_default() += 1;
        }
        for (metric, reason) in &run.readings.lower_bounds {
            let key = (metric.as_str(), Incompleteness::LowerBound(reason));
            *affected_runs.entry(key).or_default() += 1;
        }
        for (metric, reason) in &run.readings.partial {
            let key = (metric.as_str(), Incompleteness::Partial(reason));
            *affected_runs.entry(key).or_default() += 1;
        }
    }

    let mut gaps = Vec::new();
    for ((metric, incompleteness), affected) in affected_runs {
        let runs = RunCount { affected, usable };
        let reason = match incompleteness {
            Incompleteness::Absent(reason) => GapReason::Absent {
                reason: reason.into(),
                runs,
            },
            Incompleteness::Partial(reason) => GapReason::Partial {
                reason: reason.into(),
                runs,
            },
            Incompleteness::LowerBound(reason) => GapReason::LowerBound {
                reason: reason.into(),
                runs,
            },
        };
        gaps.push(Gap {
            subject: GapSubject::Metric(metric.into()),
            reason,
        });
    }
    gaps
}
