//! Starts the app from the keeper, directly inside a cgroup where that is possible.
//!
//! All that can be done beforehand is, so that the time of a small program is its own.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::process::{self, WaitOptions};

use super::cgroup::Cgroup;
use super::child_process::ChildStack;
use super::process_table::identify_child;
use crate::platform::clock::Moment;
use crate::platform::signal_handlers::restore_default_actions;
use crate::platform::spawn_request::{LaunchedProcess, SpawnRequest};

/// The exit code of a child whose `exec` failed, by the shell's convention.
const EXEC_FAILED_EXIT_CODE: c_int = 127;
/// Where the C library looks for programs if `PATH` is not set.
const DEFAULT_SEARCH_PATH: &str = "/bin:/usr/bin";

/// Starts a program in a new session, and inside `cgroup` if that can be created.
pub fn spawn(request: &SpawnRequest, cgroup: Option<&Cgroup>) -> io::Result<LaunchedProcess> {
    // The child writes its `errno` to this pipe if `exec` fails. A successful `exec` closes it.
    let (mut errno_reader, errno_writer) = io::pipe()?;
    let plan = ExecPlan::new(request, errno_writer.as_raw_fd())?;
    let plan_pointer = (&raw const plan).cast_mut().cast();
    let mut stack = ChildStack::for_argument_count(request.arguments.len());
    let cgroup_folder = cgroup.and_then(|cgroup| cgroup.create().ok());

    let at = Moment::now();
    let mut pid_in_cgroup = None;
    if let Some(folder) = &cgroup_folder {
        // SAFETY: `exec_in_child` only makes system calls, and its plan outlives this call.
        pid_in_cgroup = unsafe { stack.start_in_cgroup(exec_in_child, plan_pointer, folder) }.ok();
    }
    let pid = match pid_in_cgroup {
        Some(pid) => pid,
        // SAFETY: as above.
        None => unsafe { stack.start(exec_in_child, plan_pointer) }?,
    };

    drop(errno_writer);
    let mut errno = [0; size_of::<c_int>()];
    if errno_reader.read_exact(&mut errno).is_ok() {
        return Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(errno)));
    }
    Ok(LaunchedProcess {
        process: identify_child(pid)?,
        at,
        in_cgroup: pid_in_cgroup.is_some(),
    })
}

/// A request in the form that the system calls take, since the child must not allocate.
struct ExecPlan {
    executable: CString,
    arguments: CStringArray,
    env: CStringArray,
    cwd: CString,
    streams: [RawFd; 3],
    errno_pipe: RawFd,
}

impl ExecPlan {
    fn new(request: &SpawnRequest, errno_pipe: RawFd) -> io::Result<Self> {
        let mut arguments = vec![CString::new(request.program)?];
        for argument in request.arguments {
            arguments.push(CString::new(argument.as_str())?);
        }
        let mut env = Vec::new();
        for (name, value) in request.env {
            env.push(CString::new(
                [name.as_bytes(), b"=", value.as_bytes()].concat(),
            )?);
        }
        Ok(Self {
            executable: CString::new(find_executable(request)?.as_os_str().as_bytes())?,
            arguments: CStringArray::new(arguments),
            env: CStringArray::new(env),
            cwd: CString::new(request.cwd.as_os_str().as_bytes())?,
            streams: request.streams.map(|stream| stream.as_raw_fd()),
            errno_pipe,
        })
    }

    /// Returns only if that fails, with the cause in `errno`.
    fn exec(&self) {
        let _ = process::setsid();
        restore_default_actions();
        for (number, stream) in (0..).zip(self.streams) {
            // SAFETY: this replaces a standard stream of the child, which has its own descriptors.
            if unsafe { libc::dup2(stream, number) } == -1 {
                return;
            }
        }
        // SAFETY: the strings end in a NUL and the arrays in a null pointer. Unlike `execve`, this
        // gives a script without a `#!` line to `sh`.
        unsafe {
            if libc::chdir(self.cwd.as_ptr()) == 0 {
                libc::execvpe(
                    self.executable.as_ptr(),
                    self.arguments.pointers.as_ptr(),
                    self.env.pointers.as_ptr(),
                );
            }
        }
    }
}

/// The argument must point to an [`ExecPlan`].
unsafe extern "C" fn exec_in_child(plan: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its plan, which nothing changes.
    let plan = unsafe { &*plan.cast::<ExecPlan>() };
    plan.exec();
    let errno = io::Error::last_os_error().raw_os_error();
    let bytes = errno.unwrap_or(libc::EINVAL).to_ne_bytes();
    // SAFETY: the pointer and the length are those of `bytes`.
    unsafe { libc::write(plan.errno_pipe, bytes.as_ptr().cast(), bytes.len()) };
    EXEC_FAILED_EXIT_CODE
}

fn find_executable(request: &SpawnRequest) -> io::Result<PathBuf> {
    if request.program.contains('/') {
        return Ok(request.program.into());
    }
    let search_path = match request.env.iter().find(|(name, _)| name == "PATH") {
        Some((_, value)) => value,
        None => OsStr::new(DEFAULT_SEARCH_PATH),
    };
    for folder in std::env::split_paths(search_path) {
        let path = request.cwd.join(folder).join(request.program);
        if rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok() && path.is_file() {
            return Ok(path);
        }
    }
    Err(io::Error::from_raw_os_error(libc::ENOENT))
}

/// An array of pointers to strings that ends in a null pointer, as `exec` takes it.
struct CStringArray {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl CStringArray {
    fn new(strings: Vec<CString>) -> Self {
        let pointers = strings.iter().map(|string| string.as_ptr());
        Self {
            pointers: pointers.chain([std::ptr::null()]).collect(),
            _strings: strings,
        }
    }
}

/// Creates `cgroup`, and checks that a process can be started in it, with a child that exits at once.
pub fn check_start_in_cgroup(cgroup: &Cgroup) -> io::Result<()> {
    extern "C" fn do_nothing(_: *mut c_void) -> c_int {
        0
    }
    let folder = cgroup.create()?;
    let mut stack = ChildStack::for_argument_count(0);
    // SAFETY: the child touches no memory.
    let pid = unsafe { stack.start_in_cgroup(do_nothing, std::ptr::null_mut(), &folder) }?;
    let child = process::Pid::from_raw(pid);
    rustix::io::retry_on_intr(|| process::waitpid(child, WaitOptions::empty()))?;
    Ok(())
}
