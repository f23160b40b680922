//! The rounds: which run is next, which are replaced, and whether more are needed.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, bail};

use super::fingerprint::Prints;
use super::order::{self, Slot};
use super::progress::{Progress, progress};
use super::{ApplyAbort, Event, Session, quiet, run};
use crate::analysis;
use crate::manifest::Manifest;
use crate::platform::{self, Moment};
use crate::process::wait;
use crate::results::{Journal, RunRecord, RunStatus};

struct Rounds<'a> {
    session: &'a Session<'a>,
    /// For each setting, why it is skipped, if it is.
    skips: &'a [Option<String>],
    prints: &'a mut Prints,
    journal: Journal,
    progress: Progress,
    /// That of the last run.
    number: usize,
    /// The round of the last run that this process made.
    round: Option<u32>,
}

impl Session<'_> {
    pub(super) fn rounds(
        &self,
        skips: &[Option<String>],
        is_ours: &dyn Fn(usize) -> bool,
        prints: &mut Prints,
    ) -> Result<Option<ApplyAbort>> {
        let Manifest {
            scenario,
            arm_cases: settings,
            ..
        } = self.manifest;
        let (protocol, arms) = (&scenario.protocol, scenario.arms().len());
        let mut slots = order::slots(protocol, settings.len() / arms, arms);
        // One record says that a setting was skipped.
        slots.retain(|slot| {
            is_ours(slot.setting) && (skips[slot.setting].is_none() || slot.repetition == 1)
        });
        let (journal, made) = (self.folder.open_journal()?, self.folder.read()?.runs);
        let (progress, number) = (
            progress(self.manifest, slots, &made),
            made.len().max(self.folder.last_run_number()),
        );
        let mut rounds = Rounds {
            session: self,
            skips,
            prints,
            journal,
            progress,
            number,
            round: None,
        };

        let begun = made.iter().map(|run| run.repetition).max().unwrap_or(0);
        let mut look = protocol.looks().into_iter().find(|look| *look >= begun);
        while let Some(last) = look {
            let due = rounds
                .progress
                .to_do
                .extract_if(.., |slot| slot.repetition <= last)
                .collect();
            if let Some(cut) = rounds.work_off(due)? {
                return Ok(Some(cut));
            }
            if rounds.progress.to_do.is_empty() {
                break;
            }
            look = analysis::judge(self.folder.read()?)?
                .summary
                .next_look(protocol)
                .filter(|next| *next > last);
            look.inspect(|next| {
                self.observer.on_event(Event::Notice(format!(
                    "a gate is undecided, so on to {next} rounds"
                )))
            });
        }
        Ok(None)
    }
}

impl Rounds<'_> {
    fn work_off(&mut self, mut queue: VecDeque<Slot>) -> Result<Option<ApplyAbort>> {
        let (
            Manifest {
                scenario,
                arm_cases: settings,
                ..
            },
            observer,
        ) = (self.session.manifest, self.session.observer);
        let planned = settings
            .iter()
            .zip(self.skips)
            .map(|(setting, skip)| match skip {
                Some(_) => Duration::ZERO,
                None => scenario.run_duration(&setting.scope) + scenario.protocol.cooldown.0,
            });
        let planned: Vec<Duration> = planned.collect();
        while let Some(slot) = queue.pop_front() {
            let (setting, skip) = (&settings[slot.setting], &self.skips[slot.setting]);
            if let Some(cut) = skip
                .is_none()
                .then(|| self.rest_before(slot.repetition))
                .flatten()
            {
                return Ok(Some(cut));
            }
            self.number += 1;
            let (number, subject) = (self.number, setting.case.qualify(&setting.arm));
            let left = queue
                .iter()
                .chain([&slot])
                .map(|slot| planned[slot.setting])
                .sum();
            observer.on_event(Event::RunStarted {
                subject,
                round: slot.repetition,
                number,
                total: number + queue.len(),
                left,
            });
            let mut record = run::blank_record(number, setting, slot.repetition);
            let mut teardown = Ok(());
            if let Some(why) = skip {
                (record.status, record.reason) = (RunStatus::Skipped, Some(why.clone()));
            } else {
                (record.started, record.load, record.power) = (
                    Some(jiff::Timestamp::now()),
                    platform::load_average().map(|load| load[0]),
                    platform::power_source(),
                );
                teardown = run::perform(self.session, setting, &mut record)?;
            }
            let changed = self
                .prints
                .changed(setting)
                .filter(|_| !wait::interrupted());
            if changed.is_some() {
                (record.status, record.reason) = (RunStatus::Excluded, changed.clone());
            }
            self.store(&mut record)?;

            match (teardown, changed) {
                (Err(why), _) => return Ok(Some(ApplyAbort::TeardownFailed(why))),
                (_, Some(why)) => bail!("{why}, so no further run was started"),
                _ if wait::interrupted() => return Ok(Some(ApplyAbort::Interrupted)),
                _ => {}
            }
            let used = self.progress.replaced.entry(slot.setting).or_default();
            if record.status == RunStatus::Excluded && *used < scenario.protocol.replacements {
                *used += 1;
                queue.push_front(slot);
            }
        }
        Ok(None)
    }

    /// The cooldown and, before a new round, the preflight.
    fn rest_before(&mut self, round: u32) -> Option<ApplyAbort> {
        let Session {
            manifest, observer, ..
        } = self.session;
        let (last, cooldown) = (
            self.round.replace(round),
            manifest.scenario.protocol.cooldown.0,
        );
        if last.is_some() && !cooldown.is_zero() {
            observer.on_event(Event::Stage {
                name: "cooldown".into(),
                length: Some(cooldown),
            });
            wait::until(Some(Moment::now() + cooldown), || {
                wait::interrupted().then_some(())
            });
        }
        let busy = (last != Some(round))
            .then(|| quiet::preflight(manifest, *observer))
            .flatten();
        busy.or(wait::interrupted().then_some(ApplyAbort::Interrupted))
    }

    fn store(&mut self, record: &mut RunRecord) -> Result<()> {
        record.supersedes = std::mem::take(&mut self.progress.superseded);
        self.journal.append(record)?;
        self.session.observer.on_event(Event::RunEnded {
            status: record.status,
            reason: record.reason.clone(),
        });
        Ok(())
    }
}
