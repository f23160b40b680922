//! Keeps the runs of arms that run together in step: they meet at barriers, and take turns at steps.
//!
//! A run that ends early leaves its group, so the others never wait for it. A run that has the round
//! to itself is a group of one, and waits for nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::abort::RunAbort;
use super::cancel::Cancellation;
use super::wait_clock::WaitClock;
use crate::process::wait::{self, lock};
use crate::step::TurnTaking;

/// One run's handle on its group.
#[derive(Clone)]
pub struct Lockstep {
    /// The run's place in the order of launch, from 0.
    position: usize,
    group: Arc<RunGroup>,
    wait_clock: Arc<WaitClock>,
}

struct RunGroup {
    cancellations: Vec<Arc<Cancellation>>,
    state: Mutex<GroupState>,
}

#[derive(Default)]
struct GroupState {
    members: Vec<MemberState>,
    /// The positions of the runs that want a turn. The first of them has it.
    queue: VecDeque<usize>,
}

#[derive(Clone, Default)]
struct MemberState {
    barriers_reached: usize,
    has_left: bool,
}

impl Lockstep {
    /// A handle for each of `size` runs, in the order of launch.
    pub fn group(size: usize) -> Vec<Self> {
        let group = Arc::new(RunGroup {
            cancellations: (0..size).map(|_| Arc::default()).collect(),
            state: Mutex::new(GroupState {
                members: vec![MemberState::default(); size],
                queue: VecDeque::new(),
            }),
        });
        let handle = |position| Self {
            position,
            group: group.clone(),
            wait_clock: Arc::default(),
        };
        (0..size).map(handle).collect()
    }

    pub fn alone() -> Self {
        Self::group(1).remove(0)
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn group_size(&self) -> usize {
        self.group.cancellations.len()
    }

    pub fn cancellation(&self) -> &Arc<Cancellation> {
        &self.group.cancellations[self.position]
    }

    /// Waits until every other run has come as far as this one, or has left.
    pub fn meet(&self) -> Result<(), RunAbort> {
        let reached = self.change_state(|state| {
            let member = &mut state.members[self.position];
            member.barriers_reached += 1;
            member.barriers_reached
        });
        self.wait_for_others(|state| {
            let mut members = state.members.iter();
            members.all(|member| member.has_left || member.barriers_reached >= reached)
        })
    }

    /// Meets the other runs, and joins the queue with them in the order of launch. The caller has to
    /// end its turn, whether or not it has waited for it.
    pub fn line_up(&self) -> Result<(), RunAbort> {
        // After this, every earlier turn has ended.
        self.meet()?;
        self.change_state(|state| {
            state.queue.push_back(self.position);
            state.queue.make_contiguous().sort_unstable();
        });
        self.meet()
    }

    /// Joins the queue unless the run is in it, and waits until it is the first.
    pub fn wait_for_turn(&self) -> Result<(), RunAbort> {
        self.change_state(|state| {
            if !state.queue.contains(&self.position) {
                state.queue.push_back(self.position);
            }
        });
        self.wait_for_others(|state| state.queue.front() == Some(&self.position))
    }

    /// Leaves the queue, if the run is in it.
    pub fn end_turn(&self) {
        self.change_state(|state| state.queue.retain(|position| *position != self.position));
    }

    /// Has the runs do `work` one after another, in the order of launch.
    pub fn in_turn(&self, work: impl FnOnce() -> Result<(), RunAbort>) -> Result<(), RunAbort> {
        self.line_up()?;
        let result = self.wait_for_turn().and_then(|()| work());
        self.end_turn();
        result
    }

    /// From now on, no other run waits for this one.
    pub fn leave(&self) {
        self.change_state(|state| state.members[self.position].has_left = true);
        self.end_turn();
    }

    pub fn cancel_others(&self, reason: &RunAbort) {
        for (position, cancellation) in self.group.cancellations.iter().enumerate() {
            if position != self.position {
                cancellation.cancel(reason.clone());
            }
        }
    }

    /// The clock that runs while this run waits for the others.
    pub fn wait_clock(&self) -> Arc<WaitClock> {
        self.wait_clock.clone()
    }

    fn change_state<T>(&self, change: impl FnOnce(&mut GroupState) -> T) -> T {
        let result = change(&mut lock(&self.group.state));
        if self.group_size() > 1 {
            wait::notify();
        }
        result
    }

    /// Waits until `is_over`, but fails as soon as the run has to end.
    fn wait_for_others(&self, is_over: impl Fn(&GroupState) -> bool) -> Result<(), RunAbort> {
        if is_over(&lock(&self.group.state)) {
            return Ok(());
        }
        self.wait_clock.start();
        let outcome = wait::until(None, || {
            if is_over(&lock(&self.group.state)) {
                return Some(Ok(()));
            }
            self.cancellation().reason().map(Err)
        });
        self.wait_clock.stop();
        // A wait without a deadline always has an outcome.
        outcome.unwrap_or(Ok(()))
    }
}

impl TurnTaking for Lockstep {
    fn yield_turn(&self) {
        // In one change, or else a fast arm could have two turns before this one is in the queue again.
        self.change_state(|state| {
            state.queue.retain(|position| *position != self.position);
            state.queue.push_back(self.position);
        });
        // The step finds out for itself that the run is cancelled.
        let _ = self.wait_for_turn();
    }
}

/// Makes a run leave its group when it is dropped, even by a panic.
pub struct LeaveOnDrop<'a>(pub &'a Lockstep);

impl Drop for LeaveOnDrop<'_> {
    fn drop(&mut self) {
        self.0.leave();
    }
}
