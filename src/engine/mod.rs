//! The engine: from a manifest to stored runs. It emits events and knows no terminal.

mod admission;
mod app;
mod attach;
mod derive;
mod event;
mod fingerprint;
mod halt;
mod home;
mod order;
mod phases;
mod run;
mod sampler;
mod script;
mod services;
mod teardown;
pub mod warden;
mod watches;

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
pub use event::{Event, Observer};
use warden::Warden;

use crate::manifest::{Manifest, Setting};
use crate::platform::{self, Capabilities, Moment};
use crate::process::wait;
use crate::results::{FORMAT, Folder, Host, Journal, Metric, Provenance, Status};

/// The user asked us to stop.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Why not every planned run took place. What did finish is stored.
pub enum Cut {
    Interrupted,
    /// Production may not have been restored.
    TeardownFailed(String),
    /// Such as a full disk.
    Broke(anyhow::Error),
}

pub struct Job<'a> {
    pub manifest: &'a Manifest,
    pub folder: &'a Folder,
    pub host: Host,
    pub profile: Option<String>,
    pub capabilities: Capabilities,
    pub observer: &'a dyn Observer,
}

/// What all the runs of one `apply` share.
struct Session<'a> {
    job: &'a Job<'a>,
    metrics: Vec<Metric>,
    warden: Warden,
}

/// Measures and stores. An error means that nothing was run and nothing was written.
pub fn apply(job: &Job) -> Result<Option<Cut>> {
    let manifest = job.manifest;
    job.folder.ensure_unused()?;
    let skips = admission::admit(manifest)?;
    let running =
        manifest.settings.iter().zip(&skips).filter(|(_, skip)| skip.is_none()).map(|(setting, _)| setting);
    let (artifacts, inputs) = fingerprint::all(manifest, running, job.observer)?;
    ensure!(!wait::interrupted(), Interrupted);

    let provenance = Provenance {
        format: FORMAT,
        runner: env!("CARGO_PKG_VERSION").into(),
        started: jiff::Timestamp::now(),
        profile: job.profile.clone(),
        host: job.host.clone(),
        artifacts,
        inputs,
        metrics: manifest.metrics(&job.capabilities),
    };
    let warden = Warden::start(job.folder).context("cannot set up a temporary folder")?;
    let mut journal = job.folder.begin(&manifest.resolved()?, &provenance)?;
    let session = Session { job, metrics: provenance.metrics, warden };
    Ok(session.rounds(&skips, &mut journal).unwrap_or_else(|error| Some(Cut::Broke(error))))
}

impl Session<'_> {
    fn rounds(&self, skips: &[Option<String>], journal: &mut Journal) -> Result<Option<Cut>> {
        let Manifest { scenario, settings, .. } = self.job.manifest;
        let protocol = &scenario.protocol;
        let arms = scenario.arms().len();
        let mut queue = order::slots(protocol, settings.len() / arms, arms);
        // One record says that a setting was skipped.
        queue.retain(|slot| skips[slot.setting].is_none() || slot.repetition == 1);
        let planned = |setting: &Setting| scenario.run_duration(&setting.scope) + protocol.cooldown.0;
        let planned: Vec<_> = settings
            .iter()
            .zip(skips)
            .map(|(setting, skip)| skip.is_none().then(|| planned(setting)))
            .collect();
        let mut replaced: HashMap<usize, u32> = HashMap::new();
        let (mut number, mut needs_rest) = (0, false);

        while let Some(slot) = queue.pop_front() {
            number += 1;
            let setting = &settings[slot.setting];
            let mut record = run::blank_record(number, setting, slot.repetition);
            let left = queue.iter().chain([&slot]).filter_map(|slot| planned[slot.setting]).sum();
            self.job.observer.see(Event::RunStarted {
                run: &record,
                number,
                total: number + queue.len(),
                left,
            });
            let mut teardown = Ok(());
            if let Some(why) = &skips[slot.setting] {
                (record.status, record.reason) = (Status::Skipped, Some(why.clone()));
            } else {
                if std::mem::replace(&mut needs_rest, true) && !protocol.cooldown.0.is_zero() {
                    self.job
                        .observer
                        .see(Event::Stage { name: "cooldown", length: Some(protocol.cooldown.0) });
                    wait::until(Some(Moment::now() + protocol.cooldown.0), || {
                        wait::interrupted().then_some(())
                    });
                }
                if wait::interrupted() {
                    return Ok(Some(Cut::Interrupted));
                }
                (record.started, record.load, record.power) =
                    (jiff::Timestamp::now(), platform::load().map(|load| load[0]), platform::power());
                teardown = run::perform(self, setting, &mut record)?;
            }
            journal.append(&record)?;
            self.job.observer.see(Event::RunEnded(&record));

            if let Err(why) = teardown {
                return Ok(Some(Cut::TeardownFailed(why)));
            }
            if wait::interrupted() {
                return Ok(Some(Cut::Interrupted));
            }
            let used = replaced.entry(slot.setting).or_default();
            if record.status == Status::Excluded && *used < protocol.replacements {
                *used += 1;
                queue.push_front(slot);
            }
        }
        Ok(None)
    }
}
