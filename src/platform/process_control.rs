//! Sessions, process groups and the other Unix attributes of this process and its children.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{self, WaitOptions};

use super::process_id::Pid;

/// Sets `argv[0]`, which is the name that `ps` shows.
pub fn set_arg0(command: &mut Command, name: &str) {
    command.arg0(name);
}

/// Makes the child the leader of a new process group, which the terminal's Ctrl-C does not reach.
pub fn use_own_process_group(command: &mut Command) {
    command.process_group(0);
}

/// Kills every process in the group that `leader` leads. A group that is gone is no error.
pub fn kill_process_group(leader: Pid) {
    if let Some(group) = process::Pid::from_raw(leader) {
        let _ = process::kill_process_group(group, process::Signal::KILL);
    }
}

/// The id of the session that the process `pid` is in. There is none if the process is gone, or if
/// the session's leader is outside this pid namespace.
pub fn session_of(pid: Pid) -> Option<Pid> {
    // SAFETY: the call takes no pointer, and only fails for a pid that does not exist.
    let session = unsafe { libc::getsid(pid) };
    (session > 0).then_some(session)
}

/// Moves this process into a new session, away from its parent's terminal.
pub fn start_new_session() -> io::Result<()> {
    process::setsid()?;
    Ok(())
}

/// Reaps the child `pid` if it has exited, without waiting for it.
pub fn reap_if_exited(pid: Pid) {
    let _ = process::waitpid(process::Pid::from_raw(pid), WaitOptions::NOHANG);
}

/// Reaps every child that has exited, if this is the first process of a container and so inherits
/// all its orphans. It takes the exit status of any child, so none may be waited for elsewhere.
pub fn reap_orphans_if_init() {
    if process::getpid().is_init() {
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}

/// Replaces this process with `command`. It returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

pub fn parent_pid() -> Pid {
    process::Pid::as_raw(process::getppid())
}

pub fn is_root() -> bool {
    process::geteuid().is_root()
}
