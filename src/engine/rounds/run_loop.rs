//! The loop that performs the scheduled runs, stores each one, and replaces excluded ones.

use std::collections::VecDeque;
use std::time::Duration;

use indexmap::IndexMap;

use super::preflight::wait_for_quiet_host;
use super::resume::RemainingWork;
use super::schedule::{RunSlot, schedule_runs};
use super::selection::ArmCaseSelection;
use super::stopping;
use super::time_budget::TimeBudget;
use crate::analysis::LookPlan;
use crate::engine::apply_abort::ApplyAbort;
use crate::engine::deadlines::sleep_unless_interrupted;
use crate::engine::event::Event;
use crate::engine::fingerprint::{FileChange, Fingerprints};
use crate::engine::run::{ApplyContext, FinishedRun, RunIdentity, perform_runs};
use crate::manifest::{ArmCase, Manifest};
use crate::process::wait;
use crate::results::{Journal, RunStatus};

/// Performs the runs that the results folder does not hold yet, until the stopping rule is met.
pub fn run_rounds(
    apply: &ApplyContext,
    selection: &ArmCaseSelection,
    fingerprints: &mut Fingerprints,
) -> Result<(), ApplyAbort> {
    let scenario = &apply.manifest.scenario;
    let mut planned = schedule_runs(apply.manifest, scenario.max_rounds());
    planned.retain(|slot| selection.includes(slot));
    let journal = apply.folder.open_journal()?;
    let stored = apply.folder.read()?;
    let looks = LookPlan::new(scenario, stored.provenance.method);
    let stored_runs = stored.runs;
    let mut run_loop = RunLoop {
        apply,
        selection,
        fingerprints,
        journal,
        remaining: RemainingWork::new(apply.manifest, planned, &stored_runs),
        planned_durations: planned_durations(apply.manifest, selection),
        // A run that was killed left a folder but no record, and its number is not used again.
        last_run_number: apply.folder.last_run_number(&stored_runs),
        last_round: None,
        budget: None,
    };
    run_loop.warm_up()?;
    run_loop.budget = TimeBudget::start(&scenario.protocol, &stored_runs);

    let mut look = Some(stopping::first_look(looks, &stored_runs));
    while let Some(rounds) = look {
        run_loop.run_up_to_round(rounds)?;
        if run_loop.remaining.slots.is_empty() || !run_loop.has_time_for(rounds + 1) {
            break;
        }
        look = stopping::next_look(apply, looks, rounds)?;
    }
    Ok(())
}

/// For each arm-case, the least time that one run and its cooldown take.
fn planned_durations(manifest: &Manifest, selection: &ArmCaseSelection) -> Vec<Duration> {
    let scenario = &manifest.scenario;
    let mut durations = Vec::new();
    for (index, arm_case) in manifest.arm_cases.iter().enumerate() {
        durations.push(match selection.skip_reason(index) {
            Some(_) => Duration::ZERO,
            None => scenario.run_duration(&arm_case.scope) + scenario.protocol.cooldown.0,
        });
    }
    durations
}

/// The state that carries over from one run to the next.
struct RunLoop<'a> {
    apply: &'a ApplyContext<'a>,
    selection: &'a ArmCaseSelection<'a>,
    fingerprints: &'a mut Fingerprints,
    journal: Journal,
    remaining: RemainingWork,
    planned_durations: Vec<Duration>,
    last_run_number: usize,
    /// The round of the last run that this process performed.
    last_round: Option<u32>,
    budget: Option<TimeBudget>,
}

impl RunLoop<'_> {
    /// Performs `protocol.warmup_runs` for each arm-case that has runs left. The caches may be cold
    /// again when an `apply` is resumed, so that warms up too.
    fn warm_up(&mut self) -> Result<(), ApplyAbort> {
        let mut first_slots = IndexMap::new();
        for slot in &self.remaining.slots {
            if self.selection.skip_reason(slot.arm_case).is_none() {
                first_slots.entry(slot.arm_case).or_insert(*slot);
            }
        }
        for _ in 0..self.apply.manifest.scenario.protocol.warmup_runs {
            for slot in first_slots.values() {
                self.perform_warmup_run(*slot)?;
            }
        }
        Ok(())
    }

    /// A build that crashes only with cold caches must not pass. So a warm-up run that fails is
    /// stored, as a run of the round that it precedes.
    fn perform_warmup_run(&mut self, slot: RunSlot) -> Result<(), ApplyAbort> {
        self.wait_before_run(slot.round)?;
        let identity = RunIdentity {
            number: self.last_run_number + 1,
            arm_case: &self.apply.manifest.arm_cases[slot.arm_case],
            round: slot.round,
            is_warmup: true,
        };
        let subject = identity.arm_case.case.qualify(&identity.arm_case.arm);
        self.apply
            .observer
            .on_event(Event::WarmupRunStarted { subject });
        let mut runs = perform_runs(self.apply, std::slice::from_ref(&identity))?;
        runs.retain(|run| run.record.status == RunStatus::Failed || run.teardown_error.is_some());
        if runs.is_empty() {
            self.apply.folder.remove_run_dir(&identity.id());
        }
        self.last_run_number += runs.len();
        for run in &mut runs {
            let reason = run.record.reason.take().unwrap_or_default();
            run.record.reason = Some(format!("in a warm-up run, {reason}"));
        }
        self.store_all(&mut runs)
    }

    /// Performs the remaining runs of all rounds up to and including `last_round`. An excluded run
    /// is repeated at once, as long as its arm-case has replacements left.
    fn run_up_to_round(&mut self, last_round: u32) -> Result<(), ApplyAbort> {
        let slots = &mut self.remaining.slots;
        let mut queue: VecDeque<RunSlot> = slots
            .extract_if(.., |slot| slot.round <= last_round)
            .collect();
        while let Some(round) = queue.front().map(|slot| slot.round)
            && self.has_time_for(round)
        {
            if let Some(budget) = &mut self.budget {
                budget.enter_round(round);
            }
            let group = self.take_next_group(&mut queue);
            let statuses = self.run_group(&group, &queue)?;
            for (slot, status) in group.into_iter().zip(statuses).rev() {
                let replacements = &mut self.remaining.replacements;
                if status == RunStatus::Excluded && replacements.try_use(slot.arm_case) {
                    queue.push_front(slot);
                }
            }
        }
        Ok(())
    }

    /// Takes the next run from `queue`, with the runs that take place at the same time.
    fn take_next_group(&self, queue: &mut VecDeque<RunSlot>) -> Vec<RunSlot> {
        let Some(first) = queue.pop_front() else {
            return Vec::new();
        };
        let mut group = vec![first];
        let scenario = &self.apply.manifest.scenario;
        let is_skipped = |slot: &RunSlot| self.selection.skip_reason(slot.arm_case).is_some();
        if !scenario.protocol.runs_together() || is_skipped(&first) {
            return group;
        }
        let arm_count = scenario.arms().len();
        let mut skipped = Vec::new();
        while let Some(slot) = queue.pop_front_if(|slot| slot.is_beside(first, arm_count)) {
            if is_skipped(&slot) {
                skipped.push(slot);
            } else {
                group.push(slot);
            }
        }
        for slot in skipped {
            queue.push_front(slot);
        }
        group
    }

    fn has_time_for(&self, round: u32) -> bool {
        let budget = self.budget.as_ref();
        budget.is_none_or(|budget| budget.allows(round))
    }

    /// Performs the runs of `group` at the same time, or skips its only run, and stores their
    /// records. `queue` holds the runs that follow.
    fn run_group(
        &mut self,
        group: &[RunSlot],
        queue: &VecDeque<RunSlot>,
    ) -> Result<Vec<RunStatus>, ApplyAbort> {
        let skip_reason = self.selection.skip_reason(group[0].arm_case);
        if skip_reason.is_none() {
            self.wait_before_run(group[0].round)?;
        }
        let mut identities = Vec::new();
        for slot in group {
            self.last_run_number += 1;
            identities.push(RunIdentity {
                number: self.last_run_number,
                arm_case: &self.apply.manifest.arm_cases[slot.arm_case],
                round: slot.round,
                is_warmup: false,
            });
        }
        self.announce(&identities, group[0], queue);

        let mut runs = match skip_reason {
            Some(reason) => vec![FinishedRun::skipped(&identities[0], reason)],
            None => perform_runs(self.apply, &identities)?,
        };
        let mut arm_cases = identities.iter().map(|identity| identity.arm_case);
        let file_change = arm_cases.find_map(|arm_case| self.detect_file_change(arm_case));
        if let Some(change) = &file_change {
            for run in &mut runs {
                run.record.status = RunStatus::Excluded;
                run.record.reason = Some(change.to_string());
            }
        }
        self.store_all(&mut runs)?;
        if let Some(change) = file_change {
            let message = format!("{change}, so no further run was started");
            return Err(ApplyAbort::Error(message));
        }
        if wait::interrupted() {
            return Err(ApplyAbort::Interrupted);
        }
        Ok(runs.iter().map(|run| run.record.status).collect())
    }

    /// Waits out the cooldown after the previous run and, before a new round, the preflight.
    fn wait_before_run(&mut self, round: u32) -> Result<(), ApplyAbort> {
        let manifest = self.apply.manifest;
        let observer = self.apply.observer;
        let previous_round = self.last_round.replace(round);
        let cooldown = manifest.scenario.protocol.cooldown.0;
        if previous_round.is_some() && !cooldown.is_zero() {
            observer.on_event(Event::Stage {
                name: "cooldown".into(),
                length: Some(cooldown),
            });
            sleep_unless_interrupted(cooldown);
        }
        if previous_round != Some(round) {
            wait_for_quiet_host(manifest, observer)?;
        }
        if wait::interrupted() {
            return Err(ApplyAbort::Interrupted);
        }
        Ok(())
    }

    /// Tells the observer that `runs` start, and how much is left. `first` is the slot of the first.
    fn announce(&self, runs: &[RunIdentity], first: RunSlot, queue: &VecDeque<RunSlot>) {
        let scenario = &self.apply.manifest.scenario;
        let arm_count = scenario.arms().len();
        let mut time_left = self.planned_durations[first.arm_case];
        let mut previous = first;
        for &slot in queue {
            if !scenario.protocol.runs_together() || !slot.is_beside(previous, arm_count) {
                time_left += self.planned_durations[slot.arm_case];
            }
            previous = slot;
        }
        let arms: Vec<&str> = runs.iter().map(|run| run.arm_case.arm.as_str()).collect();
        self.apply.observer.on_event(Event::RunStarted {
            subject: runs[0].arm_case.case.qualify(&arms.join(" + ")),
            round: first.round,
            number: runs[0].number,
            total: self.last_run_number + queue.len(),
            left: time_left,
        });
    }

    /// Finds out whether an artifact or input changed during the run. An interrupt makes hashing
    /// fail, which would look like a change, so none is reported after one.
    fn detect_file_change(&mut self, arm_case: &ArmCase) -> Option<FileChange> {
        let change = self.fingerprints.detect_change(arm_case);
        if wait::interrupted() { None } else { change }
    }

    /// Stores runs that took place at the same time. Fails if the teardown of one has failed.
    fn store_all(&mut self, runs: &mut [FinishedRun]) -> Result<(), ApplyAbort> {
        let group_size = runs.len();
        let mut stored = Ok(());
        for run in runs.iter_mut() {
            stored = stored.and_then(|()| self.store(run, group_size));
        }
        // That production is down matters more than that the disk is full.
        let teardown_errors = runs.iter().filter_map(|run| run.teardown_error.as_ref());
        let messages: Vec<String> = teardown_errors
            .map(|error| error.with_instructions())
            .collect();
        if !messages.is_empty() {
            return Err(ApplyAbort::TeardownFailed(messages.join("\n")));
        }
        stored
    }

    /// Appends the record of `run` to the journal. The first record of a resumed `apply` lists all the stored
    /// runs that are being repeated.
    fn store(&mut self, run: &mut FinishedRun, group_size: usize) -> Result<(), ApplyAbort> {
        let record = &mut run.record;
        record.supersedes = std::mem::take(&mut self.remaining.superseded);
        if let Some(budget) = &self.budget {
            record.budget = Some(budget.use_after_run(record.repetition));
        }
        record.redact();
        self.journal.append(record)?;
        self.apply.observer.on_event(Event::RunEnded {
            arm: (group_size > 1).then(|| record.arm.clone()),
            status: record.status,
            reason: record.reason.clone(),
            app_exit: run.app_exit,
        });
        Ok(())
    }
}
