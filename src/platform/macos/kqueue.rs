//! A kqueue that reports when chosen processes fork or exit.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use crate::platform::process_id::Pid;

/// How many events one wait takes from the queue.
const MAX_EVENTS: usize = 64;

/// An open kqueue. One thread may add processes to it while another waits on it.
pub struct ProcessEventQueue(OwnedFd);

impl ProcessEventQueue {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes no arguments.
        let descriptor = unsafe { libc::kqueue() };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) }))
    }

    /// Subscribes to the forks and the exit of `pid`. Does nothing if that process is gone.
    pub fn watch(&self, pid: Pid) {
        let subscription = process_event(pid, libc::NOTE_FORK | libc::NOTE_EXIT);
        // SAFETY: the list of changes is one live `kevent`, and no events are asked for.
        unsafe {
            libc::kevent(
                self.0.as_raw_fd(),
                &subscription,
                1,
                std::ptr::null_mut(),
                0,
                std::ptr::null(),
            )
        };
    }

    /// Waits until a watched process forks or exits. Returns false if none did within `timeout`.
    pub fn wait_for_event(&self, timeout: Duration) -> bool {
        let mut events = [process_event(0, 0); MAX_EVENTS];
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs() as libc::time_t,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        // SAFETY: the pointers are to live values, and `events` has the stated length.
        let event_count = unsafe {
            libc::kevent(
                self.0.as_raw_fd(),
                std::ptr::null(),
                0,
                events.as_mut_ptr(),
                MAX_EVENTS as libc::c_int,
                &timeout,
            )
        };
        event_count > 0
    }
}

/// The `kevent` that subscribes to the events of `pid` that the `NOTE_*` flags in `notes` select.
fn process_event(pid: Pid, notes: u32) -> libc::kevent {
    libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD | libc::EV_CLEAR,
        fflags: notes,
        data: 0,
        udata: std::ptr::null_mut(),
    }
}
