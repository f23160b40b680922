//! The keeper: a helper process that is the parent of one process tree.
//!
//! It launches the program, adopts the tree's orphans as a subreaper, and reads the final counters
//! of each process that it reaps. When the runner closes their socket, or dies, it kills what is
//! left.

mod environment_encoding;
mod protocol;
mod serve;

pub(super) use protocol::{KeeperEvent, KeeperRequest};
pub use protocol::{LaunchFailure, Program, SUBCOMMAND, StandardStreams};
pub use serve::serve;
