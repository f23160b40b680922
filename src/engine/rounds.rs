//! The rounds: which run is next, which are replaced, and whether more are needed.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::Result;

use super::order::{self, Slot};
use super::{Cut, Event, Session, run};
use crate::analysis;
use crate::manifest::Manifest;
use crate::platform::{self, Moment};
use crate::process::wait;
use crate::results::{Journal, Status};

/// How far an `apply` has come.
#[derive(Default)]
struct Tally {
    runs: usize,
    /// By setting.
    replaced: HashMap<usize, u32>,
    needs_rest: bool,
}

impl Session<'_> {
    pub(super) fn rounds(&self, skips: &[Option<String>], journal: &mut Journal) -> Result<Option<Cut>> {
        let Manifest { scenario, settings, .. } = self.job.manifest;
        let (protocol, arms) = (&scenario.protocol, scenario.arms().len());
        let mut slots = order::slots(protocol, settings.len() / arms, arms);
        // One record says that a setting was skipped.
        slots.retain(|slot| skips[slot.setting].is_none() || slot.repetition == 1);
        let (mut tally, mut look) = (Tally::default(), Some(protocol.repetitions));
        while let Some(rounds) = look {
            let due = slots.extract_if(.., |slot| slot.repetition <= rounds).collect();
            if let Some(cut) = self.work_off(due, skips, &mut tally, journal)? {
                return Ok(Some(cut));
            }
            if slots.is_empty() {
                break;
            }
            look = analysis::judge(self.job.folder.read()?)?.summary.next_look(protocol);
            look.inspect(|rounds| {
                self.job
                    .observer
                    .see(Event::Notice(&format!("a gate is undecided, so on to {rounds} rounds")))
            });
        }
        Ok(None)
    }

    fn work_off(
        &self,
        mut queue: VecDeque<Slot>,
        skips: &[Option<String>],
        tally: &mut Tally,
        journal: &mut Journal,
    ) -> Result<Option<Cut>> {
        let (Manifest { scenario, settings, .. }, observer) = (self.job.manifest, self.job.observer);
        let cooldown = scenario.protocol.cooldown.0;
        let planned = settings.iter().zip(skips).map(|(setting, skip)| match skip {
            Some(_) => Duration::ZERO,
            None => scenario.run_duration(&setting.scope) + cooldown,
        });
        let planned: Vec<Duration> = planned.collect();
        while let Some(slot) = queue.pop_front() {
            tally.runs += 1;
            let (setting, number) = (&settings[slot.setting], tally.runs);
            let mut record = run::blank_record(number, setting, slot.repetition);
            let left = queue.iter().chain([&slot]).map(|slot| planned[slot.setting]).sum();
            observer.see(Event::RunStarted { run: &record, number, total: number + queue.len(), left });
            let mut teardown = Ok(());
            if let Some(why) = &skips[slot.setting] {
                (record.status, record.reason) = (Status::Skipped, Some(why.clone()));
            } else {
                if std::mem::replace(&mut tally.needs_rest, true) && !cooldown.is_zero() {
                    observer.see(Event::Stage { name: "cooldown", length: Some(cooldown) });
                    wait::until(Some(Moment::now() + cooldown), || wait::interrupted().then_some(()));
                }
                if wait::interrupted() {
                    return Ok(Some(Cut::Interrupted));
                }
                (record.started, record.load, record.power) =
                    (Some(jiff::Timestamp::now()), platform::load().map(|load| load[0]), platform::power());
                teardown = run::perform(self, setting, &mut record)?;
            }
            journal.append(&record)?;
            observer.see(Event::RunEnded(&record));

            if let Err(why) = teardown {
                return Ok(Some(Cut::TeardownFailed(why)));
            }
            if wait::interrupted() {
                return Ok(Some(Cut::Interrupted));
            }
            let used = tally.replaced.entry(slot.setting).or_default();
            if record.status == Status::Excluded && *used < scenario.protocol.replacements {
                *used += 1;
                queue.push_front(slot);
            }
        }
        Ok(None)
    }
}
