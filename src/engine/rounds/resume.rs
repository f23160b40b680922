//! Works out which runs are still to do, given the runs that are stored. It does no I/O.

use std::collections::{HashMap, HashSet};

use super::schedule::RunSlot;
use crate::manifest::Manifest;
use crate::results::{RunRecord, RunStatus};

/// Counts the excluded runs that were replaced, for each arm-case, against
/// `protocol.replacements`.
pub struct ReplacementBudget {
    limit: u32,
    used: HashMap<usize, u32>,
}

impl ReplacementBudget {
    /// Uses up one replacement for `arm_case`. Returns false if it has none left.
    pub fn try_use(&mut self, arm_case: usize) -> bool {
        let used = self.used.entry(arm_case).or_default();
        if *used >= self.limit {
            return false;
        }
        *used += 1;
        true
    }
}

/// The work that is left of an `apply`.
pub struct RemainingWork {
    /// The runs to perform, in order.
    pub slots: Vec<RunSlot>,
    pub replacements: ReplacementBudget,
    /// The ids of the successful stored runs that `slots` repeats.
    pub superseded: Vec<String>,
}

impl RemainingWork {
    /// Leaves out of `planned` what `stored_runs` has done.
    ///
    /// Arms are comparable only if they ran next to each other. So where a round was not finished
    /// for a case, its successful runs are repeated. Its failed runs are not, because otherwise
    /// interrupting and resuming would be a way to get rid of a failure.
    pub fn new(manifest: &Manifest, planned: Vec<RunSlot>, stored_runs: &[RunRecord]) -> Self {
        let mut replacements = ReplacementBudget {
            limit: manifest.scenario.protocol.replacements,
            used: HashMap::new(),
        };
        let completed = completed_slots(manifest, stored_runs, &mut replacements);

        let arm_count = manifest.scenario.arms().len();
        let case_and_round = |slot: &RunSlot| (slot.arm_case / arm_count, slot.round);
        let unfinished_rounds: HashSet<_> = planned
            .iter()
            .filter(|slot| !completed.contains_key(slot))
            .map(case_and_round)
            .collect();

        let mut slots = Vec::new();
        let mut superseded = Vec::new();
        for slot in planned {
            if !unfinished_rounds.contains(&case_and_round(&slot)) {
                continue;
            }
            match completed.get(&slot) {
                None => slots.push(slot),
                Some(run) if run.status == RunStatus::Ok => {
                    slots.push(slot);
                    superseded.push(run.id.clone());
                }
                Some(_) => {}
            }
        }
        Self {
            slots,
            replacements,
            superseded,
        }
    }
}

/// Finds the stored run that fills each slot. An interrupted run fills none. Neither does an
/// excluded run that may be replaced, and that is charged to `replacements`.
fn completed_slots<'a>(
    manifest: &Manifest,
    stored_runs: &'a [RunRecord],
    replacements: &mut ReplacementBudget,
) -> HashMap<RunSlot, &'a RunRecord> {
    let arm_case_indexes: HashMap<_, usize> = manifest
        .arm_cases
        .iter()
        .enumerate()
        .map(|(index, arm_case)| ((&arm_case.arm, &arm_case.case), index))
        .collect();

    let mut completed = HashMap::new();
    for run in stored_runs {
        if run.status == RunStatus::Interrupted {
            continue;
        }
        let Some(&arm_case) = arm_case_indexes.get(&(&run.arm, &run.case)) else {
            continue;
        };
        if run.status == RunStatus::Excluded && replacements.try_use(arm_case) {
            continue;
        }
        let round = run.repetition;
        completed.insert(RunSlot { arm_case, round }, run);
    }
    completed
}
