//! What is still to do, given the runs that are stored. Pure.

use std::collections::{HashMap, HashSet};

use super::order::Slot;
use crate::manifest::Manifest;
use crate::results::{RunRecord, RunStatus};

#[derive(Default)]
pub struct Progress {
    pub to_do: Vec<Slot>,
    /// How many excluded runs have been replaced, by setting.
    pub replaced: HashMap<usize, u32>,
    /// The good runs of unfinished rounds. Arms are only comparable next to each other, so these are made again.
    pub superseded: Vec<String>,
}

pub fn progress(manifest: &Manifest, planned: Vec<Slot>, runs: &[RunRecord]) -> Progress {
    let (mut found, mut done) = (Progress::default(), HashMap::new());
    let index: HashMap<_, _> = manifest
        .arm_cases
        .iter()
        .zip(0..)
        .map(|(setting, index)| ((&setting.arm, &setting.case), index))
        .collect();
    for run in runs
        .iter()
        .filter(|run| run.status != RunStatus::Interrupted)
    {
        let Some(&setting) = index.get(&(&run.arm, &run.case)) else {
            continue;
        };
        let replaced = found.replaced.entry(setting).or_default();
        if run.status == RunStatus::Excluded && *replaced < manifest.scenario.protocol.replacements
        {
            *replaced += 1;
        } else {
            done.insert((setting, run.repetition), run);
        }
    }
    let arms = manifest.scenario.arms().len();
    let round = |slot: &Slot| (slot.setting / arms, slot.repetition);
    let record = |slot: &Slot| done.get(&(slot.setting, slot.repetition));
    let unfinished: HashSet<_> = planned
        .iter()
        .filter(|slot| record(slot).is_none())
        .map(round)
        .collect();
    // A failure stands, so that stopping and going on is no way to get rid of one.
    found.to_do = planned
        .into_iter()
        .filter(|slot| {
            unfinished.contains(&round(slot))
                && record(slot).is_none_or(|run| run.status == RunStatus::Ok)
        })
        .collect();
    found.superseded = found
        .to_do
        .iter()
        .filter_map(record)
        .map(|run| run.id.clone())
        .collect();
    found
}
