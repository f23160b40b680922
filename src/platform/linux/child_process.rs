//! Creates a child process that runs one function, and shares this process's memory until its `exec`.
//!
//! That is what `posix_spawn` does. A `fork` would copy the page tables and the `exec` would free them
//! again, which would count towards the time of a small program.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::platform::process_id::Pid;

const MIN_STACK_BYTES: usize = 128 << 10;
const CLONE_INTO_CGROUP: u64 = 1 << 33;
/// The calling thread is suspended until the child has called `exec` or has exited.
const SHARE_MEMORY: c_int = libc::CLONE_VM | libc::CLONE_VFORK;

/// What the child runs. The result is its exit code.
pub type ChildFunction = unsafe extern "C" fn(*mut c_void) -> c_int;

/// The memory for the child's stack. The type of the items gives it the alignment that a stack needs.
pub struct ChildStack(Vec<u128>);

impl ChildStack {
    /// The C library copies the array of arguments onto the stack to run a script.
    pub fn for_argument_count(count: usize) -> Self {
        Self(Vec::with_capacity(
            MIN_STACK_BYTES / size_of::<u128>() + count,
        ))
    }

    /// # Safety
    /// `function` must be sound for `argument`. It must not allocate, take a lock or unwind.
    pub unsafe fn start(
        &mut self,
        function: ChildFunction,
        argument: *mut c_void,
    ) -> io::Result<Pid> {
        extern "C" fn call(call: *mut c_void) -> c_int {
            // SAFETY: the pointer is to the pair below, and the caller of `start` vouches for that.
            unsafe {
                let (function, argument) = *call.cast::<(ChildFunction, *mut c_void)>();
                function(argument)
            }
        }
        let mut pair = (function, argument);
        let top = self.0.spare_capacity_mut().as_mut_ptr_range().end;
        // SAFETY: the stack and the pair outlive the child's use of them, since this thread waits.
        let pid = unsafe {
            libc::clone(
                call,
                top.cast(),
                SHARE_MEMORY | libc::SIGCHLD,
                (&raw mut pair).cast(),
            )
        };
        if pid == -1 {
            return Err(io::Error::last_os_error());
        }
        Ok(pid)
    }

    /// Like [`start`](Self::start), and the child starts inside a cgroup. Moving it there afterwards
    /// would wait on a kernel lock for milliseconds.
    ///
    /// # Safety
    /// As for `start`.
    pub unsafe fn start_in_cgroup(
        &mut self,
        function: ChildFunction,
        argument: *mut c_void,
        cgroup_folder: &File,
    ) -> io::Result<Pid> {
        let arguments = CloneArgs {
            flags: CLONE_INTO_CGROUP,
            exit_signal: libc::SIGCHLD as u64,
            cgroup: cgroup_folder.as_raw_fd() as u64,
            ..CloneArgs::default()
        };
        // SAFETY: the caller vouches for the function.
        unsafe { self.clone3(arguments, function, argument) }
    }

    /// The C library has no wrapper for `clone3`. A child on a new stack cannot return from the generic
    /// `syscall` function, so the call is made in assembly.
    #[cfg(target_arch = "x86_64")]
    unsafe fn clone3(
        &mut self,
        mut arguments: CloneArgs,
        function: ChildFunction,
        argument: *mut c_void,
    ) -> io::Result<Pid> {
        let stack = self.0.spare_capacity_mut();
        arguments.flags |= SHARE_MEMORY as u64;
        arguments.stack = stack.as_mut_ptr() as u64;
        arguments.stack_size = size_of_val(stack) as u64;
        let result: i64;
        // SAFETY: in the parent this is one system call, which overwrites only the registers that are
        // declared. The child has its own aligned stack, and exits without leaving this block.
        unsafe {
            std::arch::asm!(
                "syscall",
                "test rax, rax",
                "jnz 2f",
                "mov rdi, r13",
                "call r12",
                "mov edi, eax",
                "mov eax, {exit}",
                "syscall",
                "2:",
                exit = const libc::SYS_exit,
                inlateout("rax") libc::SYS_clone3 => result,
                in("rdi") &raw const arguments,
                in("rsi") size_of::<CloneArgs>(),
                in("r12") function,
                in("r13") argument,
                out("rcx") _,
                out("r11") _,
            );
        }
        if result < 0 {
            return Err(io::Error::from_raw_os_error(-result as i32));
        }
        Ok(result as Pid)
    }

    /// On other processors the child gets a copy of the memory, as after a `fork`.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe fn clone3(
        &mut self,
        arguments: CloneArgs,
        function: ChildFunction,
        argument: *mut c_void,
    ) -> io::Result<Pid> {
        // SAFETY: `arguments` is live and has the stated size.
        let pid = unsafe {
            libc::syscall(
                libc::SYS_clone3,
                &raw const arguments,
                size_of::<CloneArgs>(),
            )
        };
        match pid {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the caller vouches for the function, and `_exit` runs no destructors.
            0 => unsafe { libc::_exit(function(argument)) },
            _ => Ok(pid as Pid),
        }
    }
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
