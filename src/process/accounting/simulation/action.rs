//! The things that can happen in the simulated kernel, and random sequences of them.

use proptest::prelude::*;

/// The names that processes other than the main one can have.
pub const CHILD_NAMES: [&str; 3] = ["app", "helper", "probe"];
const MAX_ACTIONS: usize = 80;

/// Chooses one of the processes that an action can apply to: their index in order of creation,
/// modulo their number. So every value is valid in every state, and the main process is 0.
pub type Selector = usize;

/// An action that is not possible when its turn comes does nothing.
#[derive(Clone, Copy, Debug)]
pub enum KernelAction {
    /// A running process uses this many milliseconds of CPU time, with some wakeups and writes.
    Work(Selector, u64),
    Fork(Selector),
    /// A running process forks a child that ignores `SIGCHLD`. As real programs do, the child sets
    /// that at its start, before it has children or has used anything.
    ForkIgnoringSigchld(Selector),
    /// A running process other than the main one takes this name.
    Exec(Selector, &'static str),
    StartThread(Selector),
    /// The newest thread of a process that has several exits.
    ExitThread(Selector),
    /// A running process other than the main one exits, and becomes a zombie.
    Exit(Selector),
    /// A zombie is reaped. The selector chooses among the zombies.
    Reap(Selector),
    /// A process outside the tree starts and exits, which leaves an exit record.
    RunUnrelatedProcess,
    /// The main thread of a process that has several exits, and the others run on.
    ExitMainThread(Selector),
    /// A process exits as the first one of a pid namespace does. The kernel makes it ignore
    /// `SIGCHLD`, although it has waited for its children until then.
    ExitAsNamespaceInit(Selector),
    /// A running process moves to another cgroup, in which its later children start too.
    LeaveCgroup(Selector),
    /// `/proc` stops showing a running process other than the main one, and its later children.
    Hide(Selector),
    /// The kernel stops sending exit records, and does not say so.
    StopExitRecords,
    /// The sampler takes a snapshot.
    TakeSnapshot,
}

/// Makes the one kind of action that a test adds to the ordinary ones, such as
/// [`KernelAction::Hide`].
pub type UnusualAction = fn(Selector) -> KernelAction;

/// Generates random sequences of actions that defeat no source of data.
pub fn ordinary_actions() -> impl Strategy<Value = Vec<KernelAction>> {
    actions_with(|_| KernelAction::RunUnrelatedProcess)
}

/// Generates random sequences of actions. The number before each action is its relative frequency.
pub fn actions_with(unusual: UnusualAction) -> impl Strategy<Value = Vec<KernelAction>> {
    let selector = || 0..64_usize;
    let action = prop_oneof![
        20 => (selector(), 1..50_u64)
            .prop_map(|(selector, milliseconds)| KernelAction::Work(selector, milliseconds)),
        10 => selector().prop_map(KernelAction::Fork),
        4 => (selector(), 0..CHILD_NAMES.len())
            .prop_map(|(selector, name)| KernelAction::Exec(selector, CHILD_NAMES[name])),
        3 => selector().prop_map(KernelAction::StartThread),
        3 => selector().prop_map(KernelAction::ExitThread),
        8 => selector().prop_map(KernelAction::Exit),
        8 => selector().prop_map(KernelAction::Reap),
        2 => selector().prop_map(KernelAction::ExitMainThread),
        2 => selector().prop_map(unusual),
        2 => Just(KernelAction::RunUnrelatedProcess),
        4 => Just(KernelAction::TakeSnapshot),
    ];
    proptest::collection::vec(action, 0..MAX_ACTIONS)
}
