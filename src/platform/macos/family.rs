//! Following a tree as it forks, with a thread that kqueue wakes.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::calls;
use crate::platform::macos_model::kin::{Kin, Row};
use crate::platform::{Pid, ProcessId, ProcessIdentity};

/// Those that this process follows, which know of orphans that a single look does not.
static FOLLOWED: Mutex<Vec<Weak<Family>>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn followed() -> Vec<Arc<Family>> {
    lock(&FOLLOWED).retain(|family| family.strong_count() > 0);
    lock(&FOLLOWED).iter().filter_map(Weak::upgrade).collect()
}

pub struct Family {
    root: ProcessId,
    queue: Arc<OwnedFd>,
    /// With the members as last seen, each of which kqueue watches.
    state: Mutex<(Kin, HashSet<ProcessId>)>,
}

impl Family {
    /// `changed` is called after each fork or exit.
    pub fn follow(root: ProcessId, changed: fn()) -> io::Result<Arc<Self>> {
        // SAFETY: the call takes nothing, and a descriptor that it returns is new and ours.
        let queue = Arc::new(unsafe {
            OwnedFd::from_raw_fd(
                Some(libc::kqueue())
                    .filter(|made| *made >= 0)
                    .ok_or_else(io::Error::last_os_error)?,
            )
        });
        let family = Arc::new(Self {
            root,
            queue: queue.clone(),
            state: Mutex::new((Kin::new(&[root]), HashSet::new())),
        });
        let weak = Arc::downgrade(&family);
        lock(&FOLLOWED).push(weak.clone());
        family.members();
        std::thread::Builder::new().spawn(move || {
            while weak.strong_count() > 0 {
                let (mut events, limit) = (
                    [event(0, 0); 64],
                    libc::timespec {
                        tv_sec: 5,
                        tv_nsec: 0,
                    },
                );
                // SAFETY: the pointers are to live values, and `events` has the stated length.
                let count = unsafe {
                    libc::kevent(
                        queue.as_raw_fd(),
                        std::ptr::null(),
                        0,
                        events.as_mut_ptr(),
                        64,
                        &limit,
                    )
                };
                if let Some(family) = weak.upgrade().filter(|_| count > 0) {
                    family.members();
                    changed();
                }
            }
        })?;
        Ok(family)
    }

    /// With the root, each after its parent.
    pub fn members(&self) -> Vec<Row> {
        let (kin, watched) = &mut *lock(&self.state);
        // A new member may have forked before it was watched, so there is another look after any.
        let mut members = Vec::new();
        for _ in 0..4 {
            members = kin.members(&calls::table());
            let before = std::mem::replace(watched, members.iter().map(|row| row.id).collect());
            for new in watched.difference(&before) {
                let change = event(new.pid, libc::NOTE_FORK | libc::NOTE_EXIT);
                // SAFETY: the one change is live, and no event is asked for. It fails for a process that has gone.
                unsafe {
                    libc::kevent(
                        self.queue.as_raw_fd(),
                        &change,
                        1,
                        std::ptr::null_mut(),
                        0,
                        std::ptr::null(),
                    )
                };
            }
            if watched.is_subset(&before) {
                break;
            }
        }
        members
    }
}

fn event(pid: Pid, fflags: u32) -> libc::kevent {
    let flags = libc::EV_ADD | libc::EV_CLEAR;
    libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags,
        fflags,
        data: 0,
        udata: std::ptr::null_mut(),
    }
}

/// Everything alive that descends from `roots`.
pub fn descendants(roots: &[ProcessId]) -> Vec<ProcessId> {
    let family = followed().into_iter().find(|family| roots == [family.root]);
    let members = family.map_or_else(
        || Kin::new(roots).members(&calls::table()),
        |family| family.members(),
    );
    members
        .into_iter()
        .filter(|row| !row.zombie && !roots.contains(&row.id))
        .map(|row| row.id)
        .collect()
}

/// `pid`, its parent, and so on upwards; and then the root of each followed tree that it belongs to.
pub fn self_and_ancestors(pid: Pid) -> impl Iterator<Item = Pid> {
    let parents = std::iter::successors(Some(pid), |pid| {
        calls::row(*pid)
            .map(|row| row.parent)
            .filter(|parent| *parent > 0)
    });
    let families = followed()
        .into_iter()
        .filter(move |family| lock(&family.state).1.iter().any(|member| member.pid == pid));
    parents.chain(families.map(|family| family.root.pid))
}

pub fn list_processes() -> Vec<(ProcessId, ProcessIdentity)> {
    calls::table()
        .iter()
        .filter(|row| !row.zombie)
        .map(|row| (row.id, calls::identity(row)))
        .collect()
}

pub fn find_process(pid: Pid) -> Option<ProcessId> {
    calls::row(pid).filter(|row| !row.zombie).map(|row| row.id)
}
