//! The sample app's own account of what it used, from `getrusage`, which `runner`'s figures are tested against.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::platform::{Moment, workload};

/// Amounts since a process started. CPU is in seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Spent {
    pub cpu: f64,
    /// That of the probes, which is not in `cpu`.
    pub child_cpu: f64,
    pub wakeups: f64,
    pub writes: f64,
}

/// Kept in memory until the end, so that keeping it writes nothing.
pub struct Account {
    folder: Option<PathBuf>,
    /// Seconds on the monotonic clock, and the amounts by then.
    entries: Mutex<Vec<(f64, Spent)>>,
    /// In seconds: what a probe uses after it has given its own account, and the sum of that so far.
    exits: Mutex<(f64, f64)>,
}

impl Account {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            folder,
            entries: Mutex::default(),
            exits: Mutex::default(),
        }
    }

    /// A probe's own account lacks its exit. A few that are waited for show how much that is.
    pub fn calibrate(&self, probe: impl Fn() -> io::Result<Child>) -> io::Result<()> {
        const PROBES: u32 = 8;
        let Some(folder) = &self.folder else {
            return Ok(());
        };
        let before = workload::reaped_usage().cpu;
        (0..PROBES).try_for_each(|_| probe()?.wait().map(drop))?;
        let told = Spent::between(folder, 0.0, f64::INFINITY)?.child_cpu;
        let untold = (workload::reaped_usage().cpu - before).as_secs_f64() - told;
        self.exits.lock().unwrap_or_else(PoisonError::into_inner).0 = untold / f64::from(PROBES);
        Ok(())
    }

    pub fn note_probe(&self) {
        let mut exits = self.exits.lock().unwrap_or_else(PoisonError::into_inner);
        exits.1 += exits.0;
        drop(exits);
        self.note(0);
    }

    pub fn note(&self, written: u64) {
        if self.folder.is_none() {
            return;
        }
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let (own, reaped) = (workload::own_usage(), workload::reaped_usage());
        let spent = Spent {
            cpu: own.cpu.as_secs_f64(),
            child_cpu: reaped.cpu.as_secs_f64() + self.exits.lock().map_or(0.0, |exits| exits.1),
            wakeups: (own.wakeups + reaped.wakeups) as f64,
            writes: entries.last().map_or(0.0, |(_, before)| before.writes) + written as f64,
        };
        entries.push((Moment::now().seconds(), spent));
    }

    pub fn hand_in(&self) -> io::Result<()> {
        let Some(folder) = &self.folder else {
            return Ok(());
        };
        let is_probe = self.entries.lock().is_ok_and(|entries| entries.is_empty());
        self.note(0);
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, spent)) = entries.first_mut().filter(|_| is_probe) {
            std::mem::swap(&mut spent.cpu, &mut spent.child_cpu);
        }
        std::fs::write(
            folder.join(format!("{}.account", std::process::id())),
            serde_json::to_vec(&*entries)?,
        )
    }
}

impl Spent {
    /// What all the processes with an account in `folder` spent between two times on the monotonic clock.
    pub fn between(folder: &Path, from: f64, to: f64) -> io::Result<Self> {
        let mut total = Self::default();
        for file in std::fs::read_dir(folder)? {
            let path = file?.path();
            if path
                .extension()
                .is_none_or(|extension| extension != "account")
            {
                continue;
            }
            // A probe that was stopped with the app has handed in nothing, and is from after the window.
            let entries: Vec<(f64, Self)> =
                serde_json::from_slice(&std::fs::read(path)?).unwrap_or_default();
            let [before, after] = [from, to].map(|time| {
                entries
                    .iter()
                    .rfind(|(at, _)| *at <= time)
                    .map(|(_, spent)| *spent)
                    .unwrap_or_default()
            });
            total.cpu += after.cpu - before.cpu;
            total.child_cpu += after.child_cpu - before.child_cpu;
            total.wakeups += after.wakeups - before.wakeups;
            total.writes += after.writes - before.writes;
        }
        Ok(total)
    }
}
