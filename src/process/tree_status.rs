//! Whether a process tree is still running and, if it is not, how it ended.

use crate::platform::{Moment, Pid, ProcessExit};

/// What has ended so far in a process tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct TreeStatus {
    /// How and when the launched process ended.
    pub exit: Option<(ProcessExit, Moment)>,
    /// No process of the tree is left.
    pub empty: bool,
    /// The connection to the keeper has closed.
    pub keeper_lost: bool,
}

impl TreeStatus {
    /// For a tree that should still be running, returns how it ended, or `None` if it has not.
    ///
    /// A launched process that exits with code 0 and leaves others running has daemonised. That is
    /// not an end, provided that `may_daemonise` accepts the time of its exit.
    pub fn unexpected_exit(self, may_daemonise: &dyn Fn(Moment) -> bool) -> Option<UnexpectedExit> {
        match self.exit {
            Some((exit, at)) if !exit.success() || self.empty || !may_daemonise(at) => {
                Some(UnexpectedExit::Exited(exit))
            }
            _ if self.keeper_lost => Some(UnexpectedExit::KeeperLost),
            _ => None,
        }
    }
}

/// How a tree ended while it was still needed.
#[derive(Clone, Copy, Debug)]
pub enum UnexpectedExit {
    /// The launched process exited.
    Exited(ProcessExit),
    /// The keeper was killed.
    KeeperLost,
    AttachedProcessEnded(Pid),
}

impl UnexpectedExit {
    /// Puts it into words. `subject` names the launched tree, as in "the program".
    pub fn describe(self, subject: &str) -> String {
        match self {
            Self::Exited(exit) => format!("{subject} {exit}"),
            Self::KeeperLost => format!("the keeper process that supervises {subject} was killed"),
            Self::AttachedProcessEnded(pid) => format!("the attached process {pid} exited"),
        }
    }
}
