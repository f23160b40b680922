//! Starts a command without a keeper, so that what it starts can outlive the runner.
//!
//! The command must be in the launch log before it does anything. So it begins as a helper process,
//! which waits for the runner to note it, and then replaces itself with the command.

use std::fs::File;
use std::io::{self, BufReader};
use std::process::{Child, Command, Stdio};

use super::helper_process;
use super::keeper::Program;
use super::launch_log::{self, LaunchLogEntry};
use crate::platform::{self, Moment, Pid, ProcessExit, Signal, process_control};

/// The hidden subcommand that calls [`serve`].
pub const SUBCOMMAND: &str = "__detach";

/// A command that leads a process group of its own.
pub struct DetachedCommand(Child);

impl DetachedCommand {
    /// Starts `program`, which writes straight to `output`, because a pipe would break when the
    /// runner exits. `deadline` tells a process that takes over from us when it times out.
    pub fn start(program: &Program, output: File, deadline: Option<Moment>) -> io::Result<Self> {
        let error_output = output.try_clone()?;
        let (mut child, socket) = helper_process::spawn(SUBCOMMAND, |command| {
            command.stdout(output).stderr(error_output);
            process_control::use_own_process_group(command);
        })?;
        if let Some(process) = platform::find_process(child.id() as Pid) {
            launch_log::append(LaunchLogEntry::Detached { process, deadline });
        }
        // If the helper has been killed, its exit status says so.
        let _ = helper_process::send(&socket, program);
        // A successful `exec` closes the socket without an answer.
        let exec_error: Option<String> = helper_process::receive(&mut BufReader::new(&socket));
        if let Some(message) = exec_error {
            let _ = child.wait();
            return Err(io::Error::other(message));
        }
        Ok(Self(child))
    }

    /// How the command has exited, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ProcessExit>> {
        Ok(self.0.try_wait()?.map(ProcessExit::from))
    }

    /// Kills a command that is still running, as [`kill_command`] does, and reaps it.
    pub fn kill(mut self) {
        // The group's leader has not been reaped yet, so its id cannot have been reused.
        kill_command(self.0.id() as Pid);
        let _ = self.0.wait();
    }
}

/// Kills the process group of a detached command, and the descendants that have made groups of
/// their own, as `timeout` does. A daemon has a session of its own, and is spared because it may be
/// the production server.
pub(super) fn kill_command(leader: Pid) {
    let session = process_control::session_of(leader);
    let roots = Vec::from_iter(platform::find_process(leader));
    let descendants = platform::descendants(&roots);
    process_control::kill_process_group(leader);
    for process in descendants {
        if process_control::session_of(process.pid) == session {
            platform::signal_process(process, Signal::KILL);
        }
    }
}

/// The main function of the helper. If the runner dies before it sends the program, nothing is run.
pub fn serve() -> io::Result<()> {
    let socket = helper_process::inherited()?;
    let Some(program): Option<Program> = helper_process::receive(&mut BufReader::new(&socket))
    else {
        return Ok(());
    };
    let mut command = Command::new(program.name());
    command
        .args(program.command.iter().skip(1))
        .current_dir(&program.cwd)
        .stdin(Stdio::null())
        .env_clear()
        .envs(program.env);
    let error = process_control::exec(&mut command);
    helper_process::send(&socket, &error.to_string())
}
