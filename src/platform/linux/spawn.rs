//! Starts the app from the keeper, directly inside a cgroup where that is possible.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{self, WaitOptions};

use super::cgroup::Cgroup;
use super::current_process::own_thread_count;
use super::process_table::identify_child;
use crate::platform::process_id::{Pid, ProcessId};
use crate::platform::signal_handlers::restore_default_actions;

/// The exit code of a child whose `exec` failed, by the shell's convention.
const EXEC_FAILED_EXIT_CODE: i32 = 127;

/// Starts `command` in a new session, and inside `cgroup` if that can be created. Returns the new
/// process, and whether it is in the cgroup. Fails if the calling process has a second thread.
pub fn spawn(command: &mut Command, cgroup: Option<&Cgroup>) -> io::Result<(ProcessId, bool)> {
    if own_thread_count() != Some(1) {
        return Err(io::Error::other(
            "the keeper must have one thread and a readable /proc",
        ));
    }
    // The child writes its `errno` to this pipe if `exec` fails. A successful `exec` closes it.
    let (mut errno_reader, errno_writer) = io::pipe()?;

    let pid_in_cgroup = match cgroup.map(Cgroup::create) {
        // SAFETY: this process has one thread, so no other thread holds a lock that the child
        // inherits. The child may therefore allocate.
        Some(Ok(cgroup_folder)) => unsafe { fork_into_cgroup(&cgroup_folder) }.ok(),
        Some(Err(_)) | None => None,
    };
    let pid = match pid_in_cgroup {
        Some(pid) => pid,
        // SAFETY: as above, this process has one thread.
        None => unsafe { libc::fork() },
    };
    if pid == -1 {
        return Err(io::Error::last_os_error());
    }
    if pid == 0 {
        exec_in_child(command, errno_writer);
    }

    drop(errno_writer);
    let mut errno = [0; size_of::<i32>()];
    if errno_reader.read_exact(&mut errno).is_ok() {
        return Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno)));
    }
    Ok((identify_child(pid)?, pid_in_cgroup.is_some()))
}

/// Replaces the forked child with `command`, or reports through `errno_writer` why it could not.
fn exec_in_child(command: &mut Command, mut errno_writer: PipeWriter) -> ! {
    let _ = process::setsid();
    restore_default_actions();
    let errno = command.exec().raw_os_error().unwrap_or(libc::EINVAL);
    let _ = errno_writer.write_all(&errno.to_ne_bytes());
    // SAFETY: `_exit` ends the child without running the parent's destructors a second time.
    unsafe { libc::_exit(EXEC_FAILED_EXIT_CODE) }
}

/// Creates `cgroup`, and checks that a process can be started in it, with a child that exits at
/// once. Unlike `spawn`, this works in a process with several threads.
pub fn check_fork_into_cgroup(cgroup: &Cgroup) -> io::Result<()> {
    let cgroup_folder = cgroup.create()?;
    // SAFETY: the child calls nothing but `_exit`.
    let pid = unsafe { fork_into_cgroup(&cgroup_folder) }?;
    if pid == 0 {
        // SAFETY: `_exit` is async-signal-safe, and runs no destructors.
        unsafe { libc::_exit(0) }
    }
    let child = process::Pid::from_raw(pid);
    rustix::io::retry_on_intr(|| process::waitpid(child, WaitOptions::empty()))?;
    Ok(())
}

/// The kernel's `struct clone_args`, from linux/sched.h.
#[derive(Default)]
#[repr(C)]
struct CloneArgs {
    flags: u64,
    pidfd: u64,
    child_tid: u64,
    parent_tid: u64,
    exit_signal: u64,
    stack: u64,
    stack_size: u64,
    tls: u64,
    set_tid: u64,
    set_tid_size: u64,
    cgroup: u64,
}

/// Forks a child that starts inside a cgroup. Moving it there afterwards would wait on a kernel
/// lock for milliseconds. Like `fork`, this returns 0 in the child.
///
/// # Safety
/// As for `fork`: if the caller has other threads, the child may only make async-signal-safe calls.
unsafe fn fork_into_cgroup(cgroup_folder: &File) -> io::Result<Pid> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    let arguments = CloneArgs {
        flags: CLONE_INTO_CGROUP,
        exit_signal: libc::SIGCHLD as u64,
        cgroup: cgroup_folder.as_raw_fd() as u64,
        ..CloneArgs::default()
    };
    // SAFETY: `arguments` is live and has the stated size. Without CLONE_VM, the child gets its
    // own copy of the memory.
    let pid = unsafe {
        libc::syscall(
            libc::SYS_clone3,
            &raw const arguments,
            size_of::<CloneArgs>(),
        )
    };
    if pid == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(pid as Pid)
}
