//! The watchdog: a process that outlives a killed runner, to run the teardown that is owed and to remove
//! the temporary folder.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{home, teardown};
use crate::platform::{self, Moment, Pid, ProcessId};
use crate::process::channel;
use crate::results::ResultsFolder;

pub const SUBCOMMAND: &str = "__watchdog";

#[derive(Serialize, Deserialize)]
enum Order {
    /// Make the temporary folder, and answer with its path.
    Guard { results: PathBuf },
    /// A keeper, which must have cleared its tree before anything else is done.
    Outlast(ProcessId),
    /// The runner is ending in good order, and has seen to teardown itself.
    StandDown,
}

pub struct Watchdog {
    process: Child,
    socket: UnixStream,
    scratch: PathBuf,
}

impl Watchdog {
    /// It shares the lock `turn`, so that nothing else measures until it has cleaned up.
    pub(super) fn start(results: &ResultsFolder, turn: &std::fs::File) -> io::Result<Self> {
        let turn = turn.try_clone()?;
        let (process, socket) = channel::spawn(SUBCOMMAND, |command| _ = command.stdout(turn))?;
        let mut watchdog = Self {
            process,
            socket,
            scratch: PathBuf::new(),
        };
        channel::send(
            &watchdog.socket,
            &Order::Guard {
                results: results.path().into(),
            },
        )?;
        let answer: Option<Result<PathBuf, String>> =
            channel::receive(&mut BufReader::new(&watchdog.socket));
        watchdog.scratch = answer
            .unwrap_or(Err("the watchdog died".into()))
            .map_err(io::Error::other)?;
        Ok(watchdog)
    }

    pub(super) fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub(super) fn outlast(&self, keeper: Pid) {
        platform::find_process(keeper)
            .inspect(|keeper| _ = channel::send(&self.socket, &Order::Outlast(*keeper)));
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = channel::send(&self.socket, &Order::StandDown);
        }
        let _ = self.socket.shutdown(Shutdown::Write);
        if !self.process.wait().is_ok_and(|status| status.success()) && self.scratch.is_absolute() {
            home::remove(&self.scratch);
        }
    }
}

/// The watchdog's side. It makes the folder itself, so that there is no moment at which nobody would remove it.
pub fn serve() -> anyhow::Result<()> {
    platform::set_process_name("runner-watchdog");
    rustix::process::setsid()?;
    // A signal to everything of the runner's is the very case that we are here for.
    for signal in [
        signal_hook::consts::SIGTERM,
        signal_hook::consts::SIGINT,
        signal_hook::consts::SIGHUP,
    ] {
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    let socket = channel::inherited()?;
    let mut orders = BufReader::new(&socket);
    let Some(Order::Guard { results }) = channel::receive(&mut orders) else {
        return Ok(());
    };
    // Short, because sockets are made below it and their paths are limited to about 100 bytes.
    let scratch = tempfile::Builder::new()
        .prefix("runner-")
        .tempdir()
        .map(tempfile::TempDir::keep);
    let scratch = scratch.map_err(|error| error.to_string());
    let _ = channel::send(&socket, &scratch);

    let is_alive = |keeper: &ProcessId| platform::find_process(keeper.pid) == Some(*keeper);
    let (mut keepers, mut abandoned) = (Vec::new(), true);
    while let Some(order) = channel::receive(&mut orders) {
        keepers.retain(is_alive);
        match order {
            Order::Outlast(keeper) => keepers.push(keeper),
            Order::StandDown => abandoned = false,
            Order::Guard { .. } => {}
        }
    }
    let give_up = Moment::now() + Duration::from_secs(40);
    while keepers.iter().any(is_alive) && Moment::now() < give_up {
        std::thread::sleep(Duration::from_millis(5));
    }
    let restored = if abandoned {
        ResultsFolder::at(&results).and_then(|folder| teardown::settle(&folder))
    } else {
        Ok(())
    };
    scratch.iter().for_each(|scratch| home::remove(scratch));
    restored
}
