//! What an `apply` would do, worked out without running anything.

use std::time::Duration;

use super::{admission, order};
use crate::manifest::{Manifest, Setting};

pub struct Plan<'a> {
    /// Up to `max_repetitions`.
    pub runs: Vec<PlannedRun<'a>>,
    /// For each setting, what this host lacks.
    pub lacks: Vec<Option<String>>,
    /// `apply` would not start for what is lacking, where it otherwise skips those settings.
    pub refused: bool,
}

pub struct PlannedRun<'a> {
    pub setting: &'a Setting,
    pub round: u32,
    /// What it takes for certain, with its cooldown.
    pub length: Duration,
}

pub fn plan(manifest: &Manifest) -> Plan<'_> {
    let (
        Manifest {
            scenario, settings, ..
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
            setting: &settings[slot.setting],
            round: slot.repetition,
            length: lengths[slot.setting]
                + if index > 0 {
                    scenario.protocol.cooldown.0
                } else {
                    Duration::ZERO
                },
        });
    Plan {
        runs: runs.collect(),
        lacks,
        refused,
    }
}
