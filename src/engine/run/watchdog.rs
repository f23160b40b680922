//! The watchdog: a second process, one for each `apply`, that cleans up if the runner is killed.
//!
//! It runs the pending teardown and removes the temporary folder. It learns of the runner's death
//! when their socket closes. [`Watchdog`] is the runner's side, and [`serve`] is the watchdog's.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::remove_folder::remove_folder;
use super::teardown;
use crate::platform::ipc::Socket;
use crate::platform::{self, Moment, Pid, ProcessId, Signal, process_control, signal_handlers};
use crate::process::helper_process;
use crate::results::ResultsFolder;

/// The hidden subcommand that calls [`serve`].
pub const SUBCOMMAND: &str = "__watchdog";

/// How long the watchdog waits for the keepers to end before it cleans up regardless.
const KEEPER_EXIT_TIMEOUT: Duration = Duration::from_secs(40);
const KEEPER_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A message from the runner to the watchdog.
#[derive(Serialize, Deserialize)]
enum WatchdogRequest {
    /// The first message, which names the results folder. The answer is a [`TempDirReply`].
    #[serde(rename = "Guard")]
    Start { results: PathBuf },
    /// This keeper must have ended, and its process tree with it, before the watchdog cleans up.
    #[serde(rename = "Outlast")]
    RegisterKeeper(ProcessId),
    /// The runner is ending normally, and has taken care of teardown itself.
    #[serde(rename = "StandDown")]
    NormalExit,
}

/// The path of the new temporary folder, or the message of the I/O error in creating it.
type TempDirReply = Result<PathBuf, String>;

/// The runner's handle on its watchdog. Dropping it waits for the watchdog to clean up and exit.
pub struct Watchdog {
    process: Child,
    socket: Socket,
    temp_dir: PathBuf,
}

impl Watchdog {
    /// Starts the watchdog. It inherits `host_lock` as its standard output, so that no other
    /// `apply` measures until it has cleaned up.
    pub(crate) fn start(results: &ResultsFolder, host_lock: &File) -> io::Result<Self> {
        let host_lock = host_lock.try_clone()?;
        let (process, socket) = helper_process::spawn(SUBCOMMAND, |command| {
            command.stdout(host_lock);
        })?;
        // The handle exists from here on, so that dropping it reaps the process after an error.
        let mut watchdog = Self {
            process,
            socket,
            temp_dir: PathBuf::new(),
        };
        let results = results.path().into();
        helper_process::send(&watchdog.socket, &WatchdogRequest::Start { results })?;
        let reply: Option<TempDirReply> =
            helper_process::receive(&mut BufReader::new(&watchdog.socket));
        let Some(reply) = reply else {
            return Err(io::Error::other("the watchdog process died"));
        };
        watchdog.temp_dir = reply.map_err(io::Error::other)?;
        Ok(watchdog)
    }

    /// The folder that holds the runs' fresh homes. It is removed however the runner ends.
    pub(super) fn temp_dir(&self) -> &Path {
        &self.temp_dir
    }

    /// Has the watchdog wait for this keeper to end before it cleans up.
    pub(super) fn register_keeper(&self, keeper_pid: Pid) {
        if let Some(keeper) = platform::find_process(keeper_pid) {
            let _ = helper_process::send(&self.socket, &WatchdogRequest::RegisterKeeper(keeper));
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // A panic may have skipped the teardown, which is then left to the watchdog.
        if !std::thread::panicking() {
            let _ = helper_process::send(&self.socket, &WatchdogRequest::NormalExit);
        }
        let _ = self.socket.shutdown(Shutdown::Write);
        let has_cleaned_up = self.process.wait().is_ok_and(|status| status.success());
        // The path is still empty if the watchdog never answered.
        if !has_cleaned_up && self.temp_dir.is_absolute() {
            remove_folder(&self.temp_dir);
        }
    }
}

/// The main function of the watchdog process.
pub fn serve() -> anyhow::Result<()> {
    platform::set_process_name("runner-watchdog");
    // A signal to all of the runner's processes is the very case that the watchdog is there for.
    process_control::start_new_session()?;
    signal_handlers::survive_signals(&[Signal::TERM, Signal::INT, Signal::HUP])?;

    let socket = helper_process::inherited()?;
    let mut requests = BufReader::new(&socket);
    let Some(WatchdogRequest::Start { results }) = helper_process::receive(&mut requests) else {
        return Ok(());
    };
    // The watchdog creates the folder, so that there is no moment at which nobody would remove it.
    let temp_dir: TempDirReply = create_temp_dir().map_err(|error| error.to_string());
    let _ = helper_process::send(&socket, &temp_dir);

    let runner_end = wait_for_runner_to_end(&mut requests);
    wait_for_keepers_to_end(&runner_end.keepers);
    let teardown_result = if runner_end.was_normal {
        Ok(())
    } else {
        run_pending_teardown(&results)
    };
    if let Ok(temp_dir) = &temp_dir {
        remove_folder(temp_dir);
    }
    teardown_result
}

/// The name is short, because sockets are created below the folder and their paths are limited to
/// about 100 bytes.
fn create_temp_dir() -> io::Result<PathBuf> {
    let temp_dir = tempfile::Builder::new().prefix("runner-").tempdir()?;
    Ok(temp_dir.keep())
}

/// What the watchdog knows when the runner's socket has closed.
struct RunnerEnd {
    was_normal: bool,
    /// The keepers that may still be running.
    keepers: Vec<ProcessId>,
}

/// Handles requests until the socket closes.
fn wait_for_runner_to_end(requests: &mut impl BufRead) -> RunnerEnd {
    let mut end = RunnerEnd {
        was_normal: false,
        keepers: Vec::new(),
    };
    while let Some(request) = helper_process::receive(requests) {
        end.keepers.retain(is_running);
        match request {
            WatchdogRequest::RegisterKeeper(keeper) => end.keepers.push(keeper),
            WatchdogRequest::NormalExit => end.was_normal = true,
            WatchdogRequest::Start { .. } => {}
        }
    }
    end
}

/// Each keeper kills its tree when the runner dies. Production must not be restored while the app
/// may still hold its port or its GPU.
fn wait_for_keepers_to_end(keepers: &[ProcessId]) {
    let deadline = Moment::now() + KEEPER_EXIT_TIMEOUT;
    while keepers.iter().any(is_running) && Moment::now() < deadline {
        std::thread::sleep(KEEPER_POLL_INTERVAL);
    }
}

/// Whether this very process still exists, and not another that has been given its pid.
fn is_running(process: &ProcessId) -> bool {
    platform::find_process(process.pid) == Some(*process)
}

fn run_pending_teardown(results: &Path) -> anyhow::Result<()> {
    teardown::run_pending(&ResultsFolder::at(results)?)
}
