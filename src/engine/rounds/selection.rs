//! Which of the manifest's arm-cases this process measures, skips or leaves to other jobs.

use super::schedule::RunSlot;
use crate::engine::requirements::UnmetRequirement;
use crate::manifest::{ArmCase, Manifest};

/// Says what becomes of each arm-case. They are identified by index in `Manifest::arm_cases`.
pub struct ArmCaseSelection<'a> {
    arm_cases: &'a [ArmCase],
    arm_count: usize,
    /// For each arm-case, why this host cannot run it.
    skip_reasons: Vec<Option<UnmetRequirement>>,
    /// The only case of this job, where each case is a job of its own.
    only_case: Option<usize>,
}

impl<'a> ArmCaseSelection<'a> {
    pub fn new(
        manifest: &'a Manifest,
        skip_reasons: Vec<Option<UnmetRequirement>>,
        only_case: Option<usize>,
    ) -> Self {
        Self {
            arm_cases: &manifest.arm_cases,
            arm_count: manifest.scenario.arms().len(),
            skip_reasons,
            only_case,
        }
    }

    pub fn skip_reason(&self, arm_case: usize) -> Option<&UnmetRequirement> {
        self.skip_reasons[arm_case].as_ref()
    }

    /// The arm-cases that belong to this job and are not skipped.
    pub fn to_measure(&self) -> impl Iterator<Item = &'a ArmCase> {
        (0..self.arm_cases.len())
            .filter(|index| self.is_in_job(*index) && self.skip_reason(*index).is_none())
            .map(|index| &self.arm_cases[index])
    }

    /// Whether this job stores a record for `slot`. A skipped arm-case gets one record that says
    /// so, in the first round.
    pub fn includes(&self, slot: &RunSlot) -> bool {
        let is_skipped = self.skip_reason(slot.arm_case).is_some();
        self.is_in_job(slot.arm_case) && (!is_skipped || slot.round == 1)
    }

    fn is_in_job(&self, arm_case: usize) -> bool {
        self.only_case
            .is_none_or(|case| arm_case / self.arm_count == case)
    }
}
