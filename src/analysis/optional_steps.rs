//! Compares how often the optional steps of two arms did not succeed.
//!
//! An optional step that fails does less work than one that succeeds. If the step is the load, the
//! app then looks cheaper in every metric, and not only in those of the step.

use indexmap::IndexMap;

use super::reasons::SampleFlaw;
use super::sample::ArmSample;
use crate::results::StepOutcome;

/// How often one optional step was performed in the usable runs of an arm.
#[derive(Clone, Copy, Default)]
struct StepTally {
    unsuccessful: u64,
    total: u64,
}

impl StepTally {
    fn unsuccessful_share(self) -> f64 {
        self.unsuccessful as f64 / self.total.max(1) as f64
    }
}

/// The first optional step that failed or timed out more often in `arm` than in `baseline`.
pub fn less_successful_step(arm: &ArmSample, baseline: &ArmSample) -> Option<SampleFlaw> {
    let baseline_tallies = tally_steps(baseline);
    for (key, tally) in tally_steps(arm) {
        let baseline_tally = baseline_tallies.get(&key).copied().unwrap_or_default();
        if tally.unsuccessful_share() > baseline_tally.unsuccessful_share() {
            let (_phase, step) = key;
            return Some(SampleFlaw::StepLessSuccessful {
                arm: arm.arm.into(),
                step: step.into(),
                unsuccessful: tally.unsuccessful,
                total: tally.total,
            });
        }
    }
    None
}

/// The tallies by phase and step.
fn tally_steps<'a>(sample: &'a ArmSample) -> IndexMap<(Option<&'a str>, &'a str), StepTally> {
    let mut tallies: IndexMap<_, StepTally> = IndexMap::new();
    for step in sample.usable_runs().flat_map(|run| &run.optional_steps) {
        let key = (step.phase.as_deref(), step.step.as_str());
        let tally = tallies.entry(key).or_default();
        tally.total += u64::from(step.count);
        if step.outcome != StepOutcome::Ok {
            tally.unsuccessful += u64::from(step.count);
        }
    }
    tallies
}
