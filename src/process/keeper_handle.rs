//! The runner's end of a keeper process, which serves one tree after another.

use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::helper_process;
use super::keeper::{self, KeeperRequest};
use super::keeper_listener::{CurrentTree, KeeperState, listen_to_keeper};
use super::output::OutputWriters;
use super::wait::lock;
use crate::platform::ipc::Socket;
use crate::platform::{self, Pid, ProcessId};

/// Dropping it ends the keeper.
pub struct KeeperHandle {
    child: Child,
    /// It is `None` if the keeper could not be found in the process table.
    pub id: Option<ProcessId>,
    socket: Socket,
    state: Arc<CurrentTree>,
    listener: Option<JoinHandle<()>>,
}

impl KeeperHandle {
    /// Starts a keeper whose program will write to `writers`.
    pub fn start(writers: OutputWriters) -> io::Result<Self> {
        let (child, socket) = helper_process::spawn(keeper::SUBCOMMAND, |command| {
            command.stdout(writers.stdout).stderr(writers.stderr);
        })?;
        let state = Arc::<CurrentTree>::default();
        let listener_socket = socket.try_clone()?;
        let listener_state = state.clone();
        let listener = std::thread::Builder::new()
            .spawn(move || listen_to_keeper(listener_socket, &listener_state))?;
        Ok(Self {
            id: platform::find_process(child.id() as Pid),
            child,
            socket,
            state,
            listener: Some(listener),
        })
    }

    /// Makes a keeper whose tree is empty ready for a program that will write to `writers`.
    pub fn reset(&self, writers: &OutputWriters) -> io::Result<()> {
        *lock(&self.state) = Arc::default();
        let descriptors = [writers.stdout.as_fd(), writers.stderr.as_fd()];
        helper_process::send_with_descriptors(&self.socket, &KeeperRequest::Reset, descriptors)
    }

    pub fn pid(&self) -> Pid {
        self.child.id() as Pid
    }

    pub fn state(&self) -> Arc<Mutex<KeeperState>> {
        lock(&self.state).clone()
    }

    /// That fails only if the keeper has died, which the listener reports.
    pub fn request(&self, request: &KeeperRequest) {
        let _ = helper_process::send(&self.socket, request);
    }

    /// Has the keeper kill its tree and exit. Returns false if it was killed before it could.
    pub fn stop(&mut self) -> bool {
        let _ = self.socket.shutdown(Shutdown::Write);
        let exit = self.child.wait();
        if let Some(listener) = self.listener.take() {
            let _ = listener.join();
        }
        exit.is_ok_and(|status| status.code().is_some())
    }
}

impl Drop for KeeperHandle {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A place for a keeper between two trees. Starting one takes longer than a small program runs.
#[derive(Clone, Default)]
pub struct IdleKeeper(Arc<Mutex<Option<KeeperHandle>>>);

impl IdleKeeper {
    /// The idle keeper if there is one and it is still alive, and otherwise a new one.
    pub(super) fn take_or_start(&self, writers: OutputWriters) -> io::Result<KeeperHandle> {
        match lock(&self.0).take() {
            Some(keeper) if keeper.reset(&writers).is_ok() => Ok(keeper),
            _ => KeeperHandle::start(writers),
        }
    }

    pub(super) fn put(&self, keeper: KeeperHandle) {
        *lock(&self.0) = Some(keeper);
    }
}
