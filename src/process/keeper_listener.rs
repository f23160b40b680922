//! The thread in the runner that receives a keeper's events, and the state that it builds from
//! them.

use std::io::BufReader;
use std::sync::{Arc, Mutex};

use super::helper_process;
use super::keeper::{KeeperEvent, LaunchFailure};
use super::tree_status::TreeStatus;
use super::wait::{self, lock};
use crate::platform::ipc::Socket;
use crate::platform::topology::Pinning;
use crate::platform::{LaunchedProcess, ReapedProcess};

/// What a keeper has reported so far.
#[derive(Default)]
pub struct KeeperState {
    /// It is `None` until the keeper has answered the request to launch.
    pub launch_result: Option<Result<LaunchedProcess, LaunchFailure>>,
    pub applied_pinning: Option<Pinning>,
    pub status: TreeStatus,
    /// The reaped processes that have not been fetched. It is `None` until the first fetch, so that
    /// they do not pile up for a tree that nobody measures.
    pub reaped: Option<Vec<ReapedProcess>>,
    /// The keeper has answered the latest `Sync` request.
    pub is_synced: bool,
}

impl KeeperState {
    pub fn launched_process(&self) -> Option<LaunchedProcess> {
        match self.launch_result {
            Some(Ok(launched)) => Some(launched),
            _ => None,
        }
    }

    /// Applies an event, and returns whether a thread may be waiting for it.
    fn apply(&mut self, event: KeeperEvent) -> bool {
        match event {
            KeeperEvent::Started(launched) => self.launch_result = Some(Ok(launched)),
            KeeperEvent::NotStarted(failure) => self.launch_result = Some(Err(failure)),
            KeeperEvent::Pinned(pinning) => self.applied_pinning = Some(pinning),
            KeeperEvent::Empty => self.status.empty = true,
            KeeperEvent::Synced => self.is_synced = true,
            KeeperEvent::Reaped(reaped) => return self.record_reaped(*reaped),
        }
        true
    }

    /// Returns whether `reaped` is the launched process. No thread waits for any other.
    fn record_reaped(&mut self, reaped: ReapedProcess) -> bool {
        let launched_pid = self.launched_process().map(|launched| launched.process.pid);
        // After the launched process has exited, another may reuse its pid.
        let is_launched = self.status.exit.is_none() && launched_pid == Some(reaped.process.id.pid);
        if is_launched {
            self.status.exit = Some((reaped.exit, reaped.at));
        }
        if let Some(unfetched) = &mut self.reaped {
            unfetched.push(reaped);
        }
        is_launched
    }
}

/// The state of the tree that a keeper has now. An earlier tree keeps its own.
pub type CurrentTree = Mutex<Arc<Mutex<KeeperState>>>;

/// Applies the keeper's events to `tree` until the keeper closes the socket or dies.
pub fn listen_to_keeper(socket: Socket, tree: &CurrentTree) {
    let mut events = BufReader::new(socket);
    let mut may_be_awaited = false;
    while let Some(event) = helper_process::receive(&mut events) {
        may_be_awaited |= lock(&lock(tree)).apply(event);
        // Events that arrived together wake the waiting threads once.
        if may_be_awaited && !events.buffer().contains(&b'\n') {
            may_be_awaited = false;
            wait::notify();
        }
    }
    lock(&lock(tree)).status.keeper_lost = true;
    wait::notify();
}
