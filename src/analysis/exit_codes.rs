//! Compares the exit codes of two arms, where `launch.exit_codes` accepts several.
//!
//! A program that gives up early with an accepted code looks cheaper in every metric.

use std::collections::BTreeMap;

use super::reasons::{SampleFlaw, Warning};
use super::sample::ArmSample;
use super::sample_pair::SamplePair;

/// The warning is the same for every metric, so it is given only for one that every run to exit has.
pub fn exit_code_warning(pair: SamplePair) -> Option<Warning> {
    if pair.metric().name != "cpu_time" {
        return None;
    }
    more_frequent_exit_code(pair.arm, pair.baseline).map(Warning::OtherExitCode)
}

/// The lowest exit code that a larger share of the runs has in `arm` than in `baseline`.
pub fn more_frequent_exit_code(arm: &ArmSample, baseline: &ArmSample) -> Option<SampleFlaw> {
    let baseline_counts = count_exit_codes(baseline);
    let baseline_total = baseline.usable_runs().count();
    let total = arm.usable_runs().count();
    for (code, count) in count_exit_codes(arm) {
        let baseline_count = baseline_counts.get(&code).copied().unwrap_or(0);
        if count * baseline_total > baseline_count * total {
            let arm = arm.arm.into();
            return Some(SampleFlaw::OtherExitCode {
                arm,
                code,
                count,
                total,
            });
        }
    }
    None
}

fn count_exit_codes(sample: &ArmSample) -> BTreeMap<i32, usize> {
    let mut counts = BTreeMap::new();
    for run in sample.usable_runs() {
        *counts.entry(run.exit_code.unwrap_or(0)).or_default() += 1;
    }
    counts
}
