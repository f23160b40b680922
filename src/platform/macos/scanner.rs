//! Takes snapshots of one tree.

use std::collections::HashMap;
use std::sync::Arc;

use super::family::Family;
use super::{Cgroup, calls};
use crate::platform::macos_model::counters::Accounts;
use crate::platform::macos_model::kin::Row;
use crate::platform::{
    Moment, ProcessId, ProcessIdentity, ProcessSample, ReapedProcess, Snapshot, TreeRoot,
};

/// How often a snapshot starts over because a process was reaped in the middle of it.
const RETRIES: usize = 3;

pub struct TreeScanner {
    keeper: Option<ProcessId>,
    family: Option<Arc<Family>>,
    accounts: Accounts,
    /// With the kernel's short name, which an `exec` changes.
    identities: HashMap<ProcessId, (String, Arc<ProcessIdentity>)>,
}

impl TreeScanner {
    pub fn new(root: TreeRoot, _exit_records: bool) -> Self {
        let (keeper, root) = match root {
            TreeRoot::Keeper(pid) => (super::find_process(pid), super::find_process(pid)),
            TreeRoot::Attached(process) => (None, Some(process)),
        };
        let family = root.and_then(|root| Family::follow(root, || {}).ok());
        Self {
            keeper,
            family,
            accounts: Accounts::default(),
            identities: HashMap::new(),
        }
    }

    pub fn use_cgroup(&mut self, cgroup: &Cgroup) {
        match *cgroup {}
    }

    /// A spike shows only in the first snapshot after it, so there is no peak to start afresh.
    pub fn reset_peaks(&mut self) {}

    /// `reaped` gives what the keeper has reaped, and with `true` first waits for word of all of it.
    pub fn snapshot(
        &mut self,
        edge: bool,
        mut reaped: impl FnMut(bool) -> Vec<ReapedProcess>,
    ) -> Snapshot {
        let (mut ended, mut listed, mut at) = (Vec::new(), Vec::new(), Moment::now());
        // A child's counters move to its parent when it is reaped. Parents are read first, so a pass in which no
        // process vanishes counts each one once.
        for attempt in 0..=RETRIES {
            let mut rows = self
                .family
                .as_ref()
                .map(|family| family.members())
                .unwrap_or_default();
            let vanished = self
                .identities
                .keys()
                .any(|id| rows.iter().all(|row| row.id != *id));
            ended.extend(reaped(edge || attempt > 0 || vanished));
            rows.retain(|row| {
                Some(row.id) != self.keeper
                    && ended.iter().all(|reaped| reaped.process.id != row.id)
            });
            at = Moment::now();
            listed = rows
                .iter()
                .map(|row| {
                    (
                        self.sighting(row),
                        calls::counters(&calls::words(row.id.pid)),
                    )
                })
                .collect();
            listed.retain(|(seen, counters)| {
                counters.is_some() || calls::row(seen.id.pid).is_some_and(|row| row.id == seen.id)
            });
            if listed.len() == rows.len() {
                break;
            }
        }
        self.identities
            .retain(|id, _| listed.iter().any(|(seen, _)| seen.id == *id));
        let finals = ended
            .iter()
            .map(|reaped| (reaped.process.clone(), calls::counters(&reaped.raw)))
            .collect();
        let [finals, processes] = self.accounts.record(finals, listed);
        let reaped = ended
            .into_iter()
            .zip(finals)
            .map(|(reaped, process)| ReapedProcess { process, ..reaped })
            .collect();
        let totals = self.accounts.totals();
        Snapshot {
            at,
            reaped,
            processes,
            totals,
            forked: true,
            has_footprint: true,
            reaping_loses_writes: true,
            ..Snapshot::default()
        }
    }

    fn sighting(&mut self, row: &Row) -> ProcessSample {
        let read = || (row.name.clone(), Arc::new(calls::identity(row)));
        let known = self.identities.entry(row.id).or_insert_with(read);
        if known.0 != row.name {
            *known = read();
        }
        let ignores_sigchld = calls::ignores_sigchld(row.id.pid);
        ProcessSample {
            id: row.id,
            parent: row.parent,
            identity: known.1.clone(),
            ended: row.zombie,
            ignores_sigchld,
            ..ProcessSample::default()
        }
    }
}
