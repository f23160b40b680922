//! Process trees: launching and stopping them, capturing their output, and accounting for their
//! usage.

pub mod accounting;
pub mod detached;
mod file_follower;
pub mod helper_process;
mod helper_registry;
pub mod keeper;
mod keeper_listener;
pub mod launch_log;
pub mod leftovers;
mod orphan_cleanup;
mod output;
mod process_tree;
mod target;
mod tree_status;
pub mod wait;

pub use file_follower::FileFollower;
pub use keeper::Program;
pub use output::{CapturedOutput, LastLines, LineSplitter, LogFileError, OutputLine, Stream};
pub use process_tree::{LaunchError, ProcessTree};
pub use target::{AttachedTarget, LaunchedTarget, StopPolicy, Target, TargetScanner};
pub use tree_status::UnexpectedExit;
