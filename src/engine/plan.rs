//! What an `apply` would do, worked out without running anything.

use std::time::Duration;

use super::{admission, order};
use crate::manifest::{ArmCase, Manifest};

pub struct Plan<'a> {
    /// Up to `max_repetitions`.
    pub runs: Vec<PlannedRun<'a>>,
    /// For each setting, what this host lacks.
    pub unmet_requirements: Vec<Option<String>>,
    /// `apply` would not start for what is lacking, where it otherwise skips those settings.
    pub is_blocked: bool,
}

pub struct PlannedRun<'a> {
    pub arm_case: &'a ArmCase,
    pub round: u32,
    /// What it takes for certain, with its cooldown.
    pub duration: Duration,
}

pub fn plan(manifest: &Manifest) -> Plan<'_> {
    let (
        Manifest {
            scenario,
            arm_cases: settings,
            ..
        },
        (lacks, problems),
    ) = (manifest, admission::requirements(manifest));
    let (arms, refused) = (scenario.arms().len(), !problems.is_empty());
    let lengths: Vec<_> = settings
        .iter()
        .map(|setting| scenario.run_duration(&setting.scope))
        .collect();
    let slots = order::slots(&scenario.protocol, settings.len() / arms, arms).into_iter();
    let runs = slots
        .filter(|slot| refused || lacks[slot.setting].is_none())
        .enumerate()
        .map(|(index, slot)| PlannedRun {
            arm_case: &settings[slot.setting],
            round: slot.repetition,
            duration: lengths[slot.setting]
                + if index > 0 {
                    scenario.protocol.cooldown.0
                } else {
                    Duration::ZERO
                },
        });
    Plan {
        runs: runs.collect(),
        unmet_requirements: lacks,
        is_blocked: refused,
    }
}
